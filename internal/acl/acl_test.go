package acl

import (
	"slices"
	"strings"
	"testing"
)

func testUsers() *Users {
	return NewUsers(func(name string) (bool, bool) {
		return slices.Contains([]string{"get", "getdel", "select", "config", "config|get", "config|set"}, name),
			name == "config"
	})
}

func rightsOf(t *testing.T, rules string) *Rights {
	t.Helper()
	user, err := testUsers().Set("u", strings.Fields(rules)...)
	if err != nil {
		t.Fatal(err)
	}
	return user.Rights()
}

func TestTheLastCommandRuleThatMatchesDecides(t *testing.T) {
	commands := []Command{
		{"get", Read}, {"getdel", Write}, {"select", Connection}, {"config|get", Admin}, {"config|set", Admin},
	}
	for rules, want := range map[string]string{
		"":                           "",
		"+GET":                       "get",
		"+@all -@admin +config|get":  "get getdel select config|get",
		"+config -config|set":        "config|get",
		"+config|get -config":        "",
		"+@read +@write -get":        "getdel",
		"-get +@read":                "get",
		"+select|0":                  "select",
		"+select|1":                  "",
		"+select|0 -@connection":     "",
		"allcommands nocommands":     "",
		"+get reset +config|set ~a*": "config|set",
	} {
		var allowed []string
		for _, c := range commands {
			if rightsOf(t, rules).Selectors[0].AllowsCommand(c, []byte("0")) {
				allowed = append(allowed, c.Name)
			}
		}
		if got := strings.Join(allowed, " "); got != want {
			t.Errorf("%q allows %q, want %q", rules, got, want)
		}
	}
}

func TestOnePatternMustGiveTheWholeAccess(t *testing.T) {
	s := rightsOf(t, "%R~r* %W~*w %R~both %W~both").Selectors[0]
	for key, want := range map[string][4]bool{
		"r":    {true, true, false, false},
		"w":    {true, false, true, false},
		"rw":   {true, true, true, false},
		"both": {true, true, true, true},
		"x":    {},
	} {
		for access, allowed := range want {
			if s.AllowsKey(key, Access(access)) != allowed {
				t.Errorf("key %q with access %d: want %v", key, access, allowed)
			}
		}
	}
}

func TestRulesReadBackAsTheSameRights(t *testing.T) {
	for _, rules := range []string{
		"", "on >a >b ~k* %R~r &c* +@read -get +select|0", "nopass allkeys &* +@all (~a +get) (%W~b &c +config)",
		"%R~* ~a %W~*",
	} {
		want := rightsOf(t, rules).Rules()
		if got := rightsOf(t, strings.Join(want, " ")).Rules(); !slices.Equal(got, want) {
			t.Errorf("%q became %q", want, got)
		}
	}
}

func TestABadRuleChangesNothingAndShowsNoPassword(t *testing.T) {
	users := testUsers()
	for _, rule := range []string{
		"bogus", "+nosuch", "+@nosuch", "+config|nosuch", "-select|0", "%X~a", "%~a", "%R", "~a b", "(+get", "(on)",
		"<hunter2", "#hunter2", "(>hunter2)", "(",
	} {
		_, err := users.Set("u", "on", rule)
		if err == nil || strings.Contains(err.Error(), "hunter2") || users.Get("u") != nil {
			t.Errorf("%q: error %v, user %v", rule, err, users.Get("u"))
		}
	}
}

func TestAuthenticate(t *testing.T) {
	users := testUsers()
	err := users.Load([][]string{{"a", "on", ">1", ">2", ">3", "<2"}, {"off", ">1"}, {"any", "on", "nopass"}})
	if err != nil {
		t.Fatal(err)
	}
	if err := users.RequirePassword(PasswordRule("pw")); err != nil {
		t.Fatal(err)
	}
	for login, want := range map[string]bool{
		"a 1": true, "a 2": false, "a 3": true, "a ": false, "off 1": false, "any x": true, "nobody 1": false,
		"default pw": true, "default ": false,
	} {
		name, password, _ := strings.Cut(login, " ")
		if got := users.Authenticate(name, []byte(password)) != nil; got != want {
			t.Errorf("%q: got %v", login, got)
		}
	}
	if users.Load([][]string{{"b"}, {"b"}}) == nil {
		t.Error("a user was defined twice")
	}
}
