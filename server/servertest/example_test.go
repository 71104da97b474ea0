package servertest_test

import (
	"fmt"
	"log"
	"time"

	"github.com/ninegrid/ninegrid/server/servertest"
)

func ExampleServer_FastForward() {
	t := new(scope) // in a test, its *testing.T
	defer t.end()

	srv := servertest.Start(t)
	if _, err := srv.Do("GEOUPDATE", "drivers", "2.35", "48.85", "ada", "EX", "30"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(srv.Do("NEARBY", "drivers", "2.35", "48.86"))
	srv.FastForward(time.Minute)
	fmt.Println(srv.Do("NEARBY", "drivers", "2.35", "48.86"))
	// Output:
	// [ada] <nil>
	// [] <nil>
}
