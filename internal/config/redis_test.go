package config

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestRedisSettingsAreTranslatedOrNoted(t *testing.T) {
	s := load(t, writeFile(t, "daemonize yes\nSLAVEOF 10.0.0.1 7000\nslave-priority 5\nprimaryauth p\nslave-read-only yes\n"+
		"min-slaves-to-write 2\ndbfilename Cache.rdb\nDaemonize no\ntls-protocols \"TLSv1.2 TLSv1.3\"\n"+
		"loadmodule /usr/lib/redis/modules/rejson.so\nserver_cpulist 0-7:2\n"))
	want := Default()
	want.File, want.ReplicaOf, want.ReplicaPriority, want.MasterAuth = s.File, "10.0.0.1:7000", 5, "p"
	want.MinReplicasToWrite = 2
	want.FromRedis = FromRedis{DumpFile: "Cache.rdb", Ignored: []string{
		"daemonize", "slave-read-only", "dbfilename", "tls-protocols", "loadmodule", "server_cpulist",
	}}
	if !reflect.DeepEqual(s, want) {
		t.Errorf("got  %+v\nwant %+v", s, want)
	}
}

func TestRedisSettingsThatGuardTheServerAreRefused(t *testing.T) {
	for _, line := range []string{
		"rename-command CONFIG hunter2", "include /etc/redis/secrets.conf", "loadmodule /opt/ldap.so",
		"tls-protocols TLSv1.3", "tls-ciphers HIGH", "tls-cluster yes", "tls-auth-clients-user CN",
		"tls-key-file-pass hunter2", "unixsocketgroup web", "cluster-slave-no-failover yes",
	} {
		s := Default()
		err := s.ReadFile(writeFile(t, line))
		name, _, _ := strings.Cut(line, " ")
		if err == nil || !strings.Contains(err.Error(), ":1: "+name+" is not supported") ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestRedisConfWithoutTheLogKeepsRedisSnapshots(t *testing.T) {
	save, _ := Find("save")
	for content, want := range map[string]string{
		"appendonly no\nrdbchecksum yes":            "3600 1 300 100 60 10000",
		"appendonly no\nrdbchecksum yes\nsave \"\"": "",
		"appendonly no\nrdbchecksum yes\nsave 9 9":  "9 9",
		"appendonly yes\nrdbchecksum yes":           "",
		"appendonly no":                             "",
	} {
		s := load(t, writeFile(t, content))
		if got := save.Get(&s); got != want {
			t.Errorf("%q: save is %q, want %q", content, got, want)
		}
	}
}

func TestRewriteKeepsRedisLinesAndReplacesFormerNames(t *testing.T) {
	path := writeFile(t, "daemonize no\nslaveof 10.0.0.1 7000\nappendonly no\n")
	s := load(t, path)
	s.ReplicaOf, s.Save = "", nil
	if err := s.Rewrite(); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	if want := []string{"daemonize no", `replicaof ""`, "appendonly no", `save ""`}; !slices.Equal(splitLines(content), want) {
		t.Errorf("got %q", content)
	}
}
