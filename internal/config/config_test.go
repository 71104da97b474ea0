package config

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ninegrid.conf")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string) Settings {
	t.Helper()
	s := Default()
	if err := s.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	return s
}

// otherValue returns a valid value that is not the default.
func otherValue(t *testing.T, row Setting) string {
	t.Helper()
	candidates := []string{"a \"b\"\nport 1", "Kx", "5 6", "pubsub 1 2 3", "17", "300", "2mb", "2kb", "https://a.invalid",
		"https://a.invalid/{z}/{x}/{y}"}
	for _, text := range append(candidates, strings.Split(row.Syntax(), "|")...) {
		defaults, s := Default(), Default()
		if row.Set(&s, text) == nil && row.Get(&s) != row.Get(&defaults) {
			return text
		}
	}
	t.Fatalf("no other value for %s", row.Name)
	return ""
}

func TestEveryFieldHasExactlyOneRow(t *testing.T) {
	rows := map[string][]string{"File": {"none"}, "Overrides": {"none"}, "FromRedis": {"none"}}
	fields := reflect.VisibleFields(reflect.TypeFor[Settings]())
	for _, row := range All() {
		s := Default()
		if err := row.Set(&s, otherValue(t, row)); err != nil {
			t.Fatal(err)
		}
		for i, field := range fields {
			if !reflect.DeepEqual(reflect.ValueOf(s).Field(i).Interface(), reflect.ValueOf(Default()).Field(i).Interface()) {
				rows[field.Name] = append(rows[field.Name], row.Name)
			}
		}
	}
	for _, field := range fields {
		if len(rows[field.Name]) != 1 {
			t.Errorf("%s is set by %v", field.Name, rows[field.Name])
		}
	}
}

func TestNoPathCanChangeWhileRunning(t *testing.T) {
	for _, row := range All() {
		if row.Syntax() == "path" && !row.Fixed {
			t.Errorf("%s names a file and is not fixed", row.Name)
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"PORT", "7000", "7000"},
		{"port", "65536", "argument must be between 0 and 65535 inclusive"},
		{"port", "7k", "argument couldn't be parsed into an integer"},
		{"appendonly", "NO", "no"},
		{"appendonly", "true", "argument must be 'yes' or 'no'"},
		{"appendfsync", "Always", "always"},
		{"appendfsync", "", "argument(s) must be one of the following: everysec, always, no"},
		{"proto-max-bulk-len", "2MB", "2097152"},
		{"proto-max-bulk-len", "2m", "2000000"},
		{"proto-max-bulk-len", "-2mb", "argument must be a memory value"},
		{"auto-aof-rewrite-min-size", "9000000000000gb", "argument must be a memory value"},
		{"slowlog-log-slower-than", "-1", "-1"},
		{"unixsocketperm", "0770", "770"},
		{"unixsocketperm", "1777", "argument must be an octal number from 0 to 777"},
		{"save", " 60  5 1 0", "60 5 1 0"},
		{"save", "60", "Invalid save parameters"},
		{"notify-keyspace-events", "KEA", "AKE"},
		{"notify-keyspace-events", "Ex$", "$xE"},
		{"notify-keyspace-events", "Q", "Invalid event class character. Use 'Ag$lshzxeKEtmdn'."},
		{"client-output-buffer-limit", "pubsub 1k 2 3", "normal 1073741824 0 0 slave 268435456 67108864 60 pubsub 1000 2 3"},
		{"client-output-buffer-limit", "pubsub 1 2 3 x 1 2 3", "Invalid client class specified in buffer limit configuration."},
	} {
		row, err := Find(c.name)
		if err != nil {
			t.Fatal(err)
		}
		s := Default()
		err = row.Set(&s, c.text)
		got := row.Get(&s)
		if err != nil {
			got = err.Error()
			if !reflect.DeepEqual(s, Default()) {
				t.Errorf("%s %q failed and changed something", c.name, c.text)
			}
		}
		if got != c.want {
			t.Errorf("%s %q: got %q, want %q", c.name, c.text, got, c.want)
		}
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	s := load(t, writeFile(t, "\ufeff# it's mine\r\n\r\n  PORT\t7000\r\nbind 127.0.0.1 -::1\r\nrequirepass \"a b\"\r\n"+
		"save 1 1\r\nsave \"\"\r\nsave 900 1\r\nsave 60 5\r\nuser a on '>p q'\r\nuser b off\r\ntimeout 1\r\ntimeout 2"))
	want := Default()
	want.File, want.Port, want.RequirePass, want.Timeout = s.File, 7000, "a b", 2*time.Second
	want.Bind = []string{"127.0.0.1", "-::1"}
	want.Save = []SavePoint{{900 * time.Second, 1}, {time.Minute, 5}}
	want.Users = [][]string{{"a", "on", ">p q"}, {"b", "off"}}
	if !reflect.DeepEqual(s, want) {
		t.Errorf("got  %+v\nwant %+v", s, want)
	}
}

func TestFileFaultsAreAllNamedWithoutSecrets(t *testing.T) {
	path := writeFile(t, "maxclient 5\nport x\nrequirepass hunter two\nrequirepass \"hunter\n")
	s := Default()
	want := path + `:1: unknown setting "maxclient" (the nearest is "maxclients")` + "\n" +
		path + ":2: port: argument couldn't be parsed into an integer\n" +
		path + ":3: requirepass: wrong number of arguments; it takes password\n" +
		path + ":4: unbalanced quotes"
	if err := s.ReadFile(path); err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestRewriteChangesOnlyWhatChanged(t *testing.T) {
	path := writeFile(t, "# mine\ntimeout 1\nproto-max-bulk-len 2mb\n\ntimeout 2\nsave 1 1\n")
	s := load(t, path)
	if err := s.Apply(map[string]string{"timeout": "0", "requirepass": "a b", "save": ""}); err != nil {
		t.Fatal(err)
	}
	if err := s.Rewrite(); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(path)
	if want := "# mine\ntimeout 0\nproto-max-bulk-len 2mb\n\nsave \"\"\nrequirepass \"a b\"\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm()&0o007 != 0 {
		t.Errorf("a file with a password has mode %v", info.Mode())
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestEverySettingSurvivesRewrite(t *testing.T) {
	path := writeFile(t, "")
	s := load(t, path)
	for _, row := range All() {
		if err := row.Set(&s, otherValue(t, row)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Rewrite(); err != nil {
		t.Fatal(err)
	}
	if got := load(t, path); !reflect.DeepEqual(got, s) {
		t.Errorf("got  %+v\nwant %+v", got, s)
	}
}

func TestEnvironment(t *testing.T) {
	values, unknown := FromEnvironment([]string{"PORT=1", "NINEGRID_TLS_PORT=2", "NINEGRID_REQUIREPASS=a=b", "NINEGRID_PROT=3"})
	if want := map[string]string{"tls-port": "2", "requirepass": "a=b"}; !reflect.DeepEqual(values, want) {
		t.Errorf("got %v", values)
	}
	if len(unknown) != 1 || unknown[0].Error() != `unknown setting "NINEGRID_PROT" (the nearest is "NINEGRID_PORT")` {
		t.Errorf("got %v", unknown)
	}
}

func FuzzRewriteKeepsAnyFileAndPassword(f *testing.F) {
	f.Add("port 1\nuser a on\nsave 1 2\n# x", "p\nport 2")
	f.Fuzz(func(t *testing.T, content, password string) {
		read := func(lines []string) Settings {
			s := Default()
			for _, line := range lines {
				_ = s.applyLine(line)
			}
			s.keepRedisSnapshots(lines)
			return s
		}
		lines := splitLines([]byte(content))
		if slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, byteOrderMark) }) {
			t.Skip()
		}
		s := read(lines)
		s.RequirePass = password
		if got := read(splitLines([]byte(s.rewritten(lines)))); !reflect.DeepEqual(got, s) {
			t.Errorf("got  %+v\nwant %+v", got, s)
		}
	})
}
