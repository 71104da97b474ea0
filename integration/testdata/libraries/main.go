// This program uses asynq or redsync, as its argument says. It is built in a module that has them.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(holds bool) {
	if !holds {
		panic("a check failed")
	}
}

func main() {
	map[string]func(string){"asynq": useAsynq, "redsync": useRedsync}[os.Args[1]](os.Getenv("REDIS_URL"))
	fmt.Println("done")
}

func useRedsync(url string) {
	locks := redsync.New(goredis.NewPool(redis.NewClient(must(redis.ParseURL(url)))))
	mine, other := locks.NewMutex("job"), locks.NewMutex("job")
	check(mine.Lock() == nil && other.TryLock() != nil)
	check(must(mine.Extend()) && must(mine.Unlock()))
	check(other.Lock() == nil)
}

func useAsynq(url string) {
	options := must(asynq.ParseRedisURI(url))
	client, inspector := asynq.NewClient(options), asynq.NewInspector(options)
	must(client.Enqueue(asynq.NewTask("ride", []byte("a")), asynq.Unique(time.Hour)))
	_, err := client.Enqueue(asynq.NewTask("ride", []byte("a")), asynq.Unique(time.Hour))
	check(err != nil)
	later := must(client.Enqueue(asynq.NewTask("ride", []byte("b")), asynq.ProcessIn(time.Hour)))
	check(inspector.RunTask(later.Queue, later.ID) == nil)
	must(client.Enqueue(asynq.NewTask("broken", nil), asynq.MaxRetry(0)))

	seen := make(chan string, 2)
	tasks := asynq.NewServeMux()
	tasks.HandleFunc("ride", func(_ context.Context, task *asynq.Task) error {
		seen <- string(task.Payload())
		return nil
	})
	server := asynq.NewServer(options, asynq.Config{})
	check(server.Start(tasks) == nil)
	both := <-seen + <-seen
	check(both == "ab" || both == "ba")
	for {
		if queue := must(inspector.GetQueueInfo("default")); queue.ProcessedTotal == 3 {
			check(queue.Archived == 1 && queue.Pending == 0 && queue.Active == 0)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
