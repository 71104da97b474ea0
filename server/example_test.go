package server_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/ninegrid/ninegrid/server"
)

func Example() {
	srv, err := server.New(server.Config{
		Addr:     "127.0.0.1:0",
		Settings: map[string]string{"dir": "", "loglevel": "warning"},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := srv.Start(); err != nil {
		log.Fatal(err)
	}
	defer srv.Close()

	ctx, client := context.Background(), redis.NewClient(&redis.Options{Addr: srv.Addr()})
	defer client.Close()
	client.Do(ctx, "GEOUPDATE", "drivers", 2.35, 48.85, "ada")
	fmt.Println(client.Do(ctx, "NEARBY", "drivers", 2.35, 48.86).StringSlice())
	// Output: [ada] <nil>
}
