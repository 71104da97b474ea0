package replication

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/ninegrid/ninegrid/internal/role"
)

func encoded(f frame) []byte {
	var buf bytes.Buffer
	_ = newWire(&buf).send(f) // a buffer takes everything
	return buf.Bytes()
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	sent := frame{frameRecords, 1 << 40, []byte("records")}
	good := encoded(sent)
	if got, err := newWire(bytes.NewBuffer(good)).receive(anySize); err != nil || !reflect.DeepEqual(got, sent) {
		t.Fatalf("got %v, %v", got, err)
	}
	for bit := range 8 * len(good) {
		bad := bytes.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		if _, err := newWire(bytes.NewBuffer(bad)).receive(anySize); !errors.Is(err, errDamaged) {
			t.Fatalf("bit %d: got %v", bit, err)
		}
	}
}

func FuzzFrame(f *testing.F) {
	message := encodeMessage(role.Message{Shard: true, Channel: "news", Payload: "text"})
	f.Add(encoded(frame{frameMessage, 7, message}))
	f.Add(message)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := newWire(bytes.NewBuffer(data)).receive(anySize)
		if err == nil && !bytes.HasPrefix(data, encoded(got)) {
			t.Fatalf("%v is not what was read", got)
		}
		if m, err := decodeMessage(data); err == nil {
			if again, err := decodeMessage(encodeMessage(m)); err != nil || again != m {
				t.Fatalf("%v became %v, %v", m, again, err)
			}
		}
	})
}
