// Package commands runs commands: it finds each in the table, checks it against the user's rights and the node's slots,
// locks its keys and calls its handler. The handlers are in internal, in a package for each family, and families.go
// lists them. It is not a supported API.
package commands
