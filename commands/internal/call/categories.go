package call

import "github.com/ninegrid/ninegrid/internal/acl"

// categories derives a command's ACL categories from its row.
func (sp *Spec) categories() acl.Categories {
	if sp.ACLCategories != 0 {
		return sp.ACLCategories
	}
	categories := acl.Slow
	if sp.Is(FlagFast) {
		categories = acl.Fast
	}
	for _, implied := range [...]struct {
		flag       Flag
		categories acl.Categories
	}{
		{FlagWrite, acl.Write}, {FlagReadOnly, acl.Read}, {FlagAdmin, acl.Admin | acl.Dangerous},
		{FlagDangerous, acl.Dangerous}, {FlagPubSub, acl.PubSub}, {FlagBlocking, acl.Blocking},
	} {
		if sp.Is(implied.flag) {
			categories |= implied.categories
		}
	}
	if sp.Run == nil {
		return categories
	}
	return categories | sp.groupCategory()
}

func (sp *Spec) groupCategory() acl.Categories {
	switch sp.Group {
	case "generic":
		return acl.Keyspace
	case "server":
		if sp.Is(FlagWrite|FlagReadOnly) && sp.Parent == nil {
			return acl.Keyspace
		}
	case "cluster":
		if sp.Is(FlagFast) {
			return acl.Connection
		}
	case "grid":
		return acl.Geo
	case "sorted-set":
		return acl.SortedSet
	case "transactions":
		return acl.Transaction
	case "pubsub": // by its flag
	default:
		return acl.CategoryNamed(sp.Group)
	}
	return 0
}
