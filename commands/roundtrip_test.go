package commands_test

import (
	"fmt"
	"testing"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/typesample"
)

// The harness checks the log and a plain snapshot when each subtest ends.
func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	for _, dataType := range commands.Types() {
		for _, size := range []int{1, 3000} {
			t.Run(fmt.Sprintf("%s-%d/%d", dataType.Name, dataType.ID, size), func(t *testing.T) {
				c, sample := commandtest.NewClient(t), typesample.Of(t, dataType).Build
				c.AddSample(sample, 1, size)
				data, digest := c.Marshalled(dataType)
				if v, err := c.Keyspace.Unmarshal(data); err != nil || engine.DigestValue(v) != digest {
					t.Fatalf("the value differs after Marshal and Unmarshal: %v", err)
				}

				// A snapshot holds the data of its cut, whatever is written while it is emitted.
				atCut, restored := c.Keyspace.Digest(), engine.New(engine.Options{Types: commands.Types()})
				loader, next := restored.NewLoader(), size+1
				err := c.Keyspace.Snapshot(func() {}, func(chunk []byte) error {
					c.AddSample(sample, next, next+50)
					next += 51
					return loader.Load(chunk)
				})
				if err == nil {
					err = loader.Finish()
				}
				if err != nil || restored.Digest() != atCut {
					t.Fatalf("the snapshot differs from the data at its cut: %v", err)
				}
				if c.Keyspace.Digest() == atCut {
					t.Fatal("the sample does not change the digest")
				}
			})
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, dataType := range commands.Types() {
		c := commandtest.NewClient(f)
		c.AddSample(typesample.Of(c.T, dataType).Build, 1, 3)
		data, _ := c.Marshalled(dataType)
		f.Add(data)
	}
	keyspace := engine.New(engine.Options{Types: commands.Types()})
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := keyspace.Unmarshal(data)
		if err != nil {
			return
		}
		again, err := keyspace.Unmarshal(engine.Marshal(nil, v))
		if err != nil || engine.DigestValue(again) != engine.DigestValue(v) {
			t.Fatalf("an accepted value does not survive a round trip: %v", err)
		}
	})
}

func FuzzApply(f *testing.F) {
	for _, dataType := range commands.Types() {
		c := commandtest.NewClient(f)
		c.AddSample(typesample.Of(c.T, dataType).Build, 1, 3)
		f.Add(c.Log.Records)
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		keyspace, restored := engine.New(engine.Options{Types: commands.Types()}), engine.New(engine.Options{Types: commands.Types()})
		if keyspace.NewApplier().Apply(records) != nil {
			return
		}
		err := keyspace.Snapshot(func() {}, restored.NewApplier().Apply)
		if err != nil || restored.Digest() != keyspace.Digest() {
			t.Fatalf("accepted records do not survive a snapshot: %v", err)
		}
	})
}
