package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/ninegrid/ninegrid/engine"
)

// The files were written by the real servers, and the tests in integration compare what they load with those servers.
// `go test ./integration -run 'LoadEqual|OnlyRedisHas' -record-rdb` writes them again, but for that of Redis 7.0, which
// CI does not install.
func realFiles(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("testdata/*.rdb")
	files := map[string][]byte{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = content
	}
	if len(files) == 0 {
		t.Fatal("no files")
	}
	return files
}

func readAll(source io.Reader) (keys []*Key, err error) {
	for r := NewReader(source); ; {
		key, err := r.Next()
		if errors.Is(err, io.EOF) {
			return keys, r.CheckEnd()
		} else if err != nil {
			return keys, err
		}
		keys = append(keys, key)
	}
}

func realKeys(t testing.TB) (all []*Key) {
	for name, content := range realFiles(t) {
		keys, err := readAll(iotest.OneByteReader(bytes.NewReader(content)))
		if err != nil {
			t.Fatal(name, err)
		}
		all = append(all, keys...)
	}
	return all
}

// sealed makes a payload with a right checksum.
func sealed(version uint16, body ...byte) []byte {
	payload := binary.LittleEndian.AppendUint16(slices.Clone(body), version)
	return binary.LittleEndian.AppendUint64(payload, checksum(0, payload))
}

func TestTheFilesHoldEveryEncodingAndAgree(t *testing.T) {
	codes, digests := map[byte]bool{}, map[string]uint64{}
	for _, key := range realKeys(t) {
		codes[key.code] = true
		if again, err := ReadPayload(key.Payload(), nil); err != nil || !reflect.DeepEqual(again, key.Value) {
			t.Errorf("%q reads otherwise as a payload: %v", key.Name, err)
		}
		if !key.Supported() || key.Type == "stream" || key.Database != 0 || string(key.Name) == "hll" { // they hold times
			continue
		}
		value, err := key.Build()
		if err != nil {
			t.Fatal(err)
		}
		digest := engine.DigestValue(value)
		if other, seen := digests[string(key.Name)]; seen && other != digest {
			t.Errorf("%q differs between the servers", key.Name)
		}
		digests[string(key.Name)] = digest
	}
	want := []byte{0, 2, 4, 5, 7, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 24, 25, 27, 28}
	if got := slices.Sorted(maps.Keys(codes)); !slices.Equal(got, want) {
		t.Errorf("the files have the types %v, want %v", got, want)
	}
}

func TestEveryCutAndDamagedByteIsRefusedWithAnOffset(t *testing.T) {
	for name, content := range realFiles(t) {
		const stride = 7
		for at := len(content) - 1; at >= 0; at -= stride {
			_, err := readAll(bytes.NewReader(content[:at]))
			if fault, ok := errors.AsType[*Error](err); !ok || fault.Offset != int64(at) {
				t.Fatalf("%s cut at %d: %v", name, at, err)
			}
			damaged := slices.Clone(content)
			damaged[at] ^= 1 << (at % 8)
			_, err = readAll(bytes.NewReader(damaged))
			if fault, ok := errors.AsType[*Error](err); !ok || fault.Offset > int64(len(content)) {
				t.Fatalf("%s damaged at %d: %v", name, at, err)
			}
		}
	}
}

func TestAFileWithoutAChecksumLoads(t *testing.T) {
	content := realFiles(t)["redis-7.2.8.rdb"]
	clear(content[len(content)-8:])
	if keys, err := readAll(bytes.NewReader(content)); err != nil || len(keys) == 0 {
		t.Error(len(keys), err)
	}
}

func TestAKeyMayBeLargerThanTheBuffer(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789"), minBuffer)
	record := slices.Concat([]byte{typeString, 1, 'k', 0x80}, binary.BigEndian.AppendUint32(nil, uint32(len(text))), text)
	file := slices.Concat([]byte("REDIS0011"), record, record, []byte{opEnd})
	keys, err := readAll(bytes.NewReader(binary.LittleEndian.AppendUint64(file, checksum(0, file))))
	if err != nil || len(keys) != 2 {
		t.Fatal(len(keys), err)
	}
	for _, key := range keys {
		if v, err := ReadPayload(key.Payload(), nil); err != nil || !bytes.Equal(v.Elements[0], text) {
			t.Errorf("the key at %d is wrong: %v", key.Offset, err)
		}
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Each byte of each real value in turn is replaced by a length of 256 MB, in both of the orders that the format has.
func TestNothingIsAllocatedFromADeclaredLength(t *testing.T) {
	tried := map[byte]int{}
	for _, key := range realKeys(t) {
		tried[key.code]++
		if tried[key.code] > 3 || len(key.encoded) > 600 {
			continue
		}
		head := slices.Concat([]byte("REDIS0014"), []byte{key.code, 0})
		if key.version == valkeyVersion {
			copy(head, "VALKEY080")
		}
		for at := range key.encoded {
			allocated := allocatedBy(func() {
				for _, huge := range []string{"\x80\x10\x00\x00\x00", "\x00\x00\x00\x10"} {
					_, _ = readAll(bytes.NewReader(slices.Concat(head, key.encoded[:at], []byte(huge), key.encoded[at+1:])))
				}
			})
			if allocated > 1<<20 {
				t.Fatalf("%q with a length at %d took %d bytes", key.Name, at, allocated)
			}
		}
	}
}

func TestAPayloadThatExpandsAsksForMemoryFirst(t *testing.T) {
	const copies = 100_000
	packed := append([]byte{0, 'x'}, bytes.Repeat([]byte{0xe0, 0xff, 0}, copies)...)
	body := binary.BigEndian.AppendUint32([]byte{typeString, 0xc3, 0x80}, uint32(len(packed)))
	body = binary.BigEndian.AppendUint32(append(body, 0x80), 1+264*copies)
	payload, tooMuch := sealed(11, append(body, packed...)...), errors.New("too much")
	var err error
	allocated := allocatedBy(func() { _, err = ReadPayload(payload, func(int) error { return tooMuch }) })
	if !errors.Is(err, tooMuch) || allocated > 1<<20 {
		t.Errorf("got %v after allocating %d bytes", err, allocated)
	}
	if v, err := ReadPayload(payload, nil); err != nil || !bytes.Equal(v.Elements[0], bytes.Repeat([]byte("x"), 1+264*copies)) {
		t.Errorf("without a limit: %v", err)
	}
}

func TestValuesThatRedisCannotHoldAreRefused(t *testing.T) {
	for name, payload := range map[string][]byte{
		"a repeated member": sealed(11, typeSet, 2, 1, 'a', 1, 'a'),
		"a repeated field":  sealed(11, typeHash, 2, 1, 'a', 0, 1, 'a', 0),
		"an empty set":      sealed(11, typeSet, 0),
		"a score of NaN":    sealed(11, typeZSet, 1, 0, 1, 0, 0, 0, 0, 0, 0xf8, 0x7f),
		"bytes after it":    sealed(11, typeString, 0, 0),
		"Valkey's type":     sealed(12, typeValkeyTimedHash, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0),
		"a later version":   sealed(newestVersion+1, typeString, 0),
	} {
		v, err := ReadPayload(payload, nil)
		if err == nil {
			_, err = v.Build()
		}
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

// checkBuilt has the keyspace's own decoder, which checks every invariant, read what Build made.
func checkBuilt(t *testing.T, v Value) {
	built, err := v.Build()
	if err != nil {
		return
	}
	keyspace := engine.New(engine.Options{Types: []*engine.Type{built.Type()}})
	again, err := keyspace.Unmarshal(engine.Marshal(nil, built))
	if err != nil || engine.DigestValue(again) != engine.DigestValue(built) {
		t.Fatalf("a %s would not survive a restart: %v", v.Type, err)
	}
}

func FuzzFile(f *testing.F) {
	for _, content := range realFiles(f) {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		keys, err := readAll(bytes.NewReader(content))
		if _, located := errors.AsType[*Error](err); err != nil && !located {
			t.Fatalf("no offset in %v", err)
		}
		for _, key := range keys {
			checkBuilt(t, key.Value)
		}
	})
}

func FuzzPayload(f *testing.F) {
	for _, key := range realKeys(f) {
		f.Add(uint16(key.version), append([]byte{key.code}, key.encoded...))
	}
	f.Fuzz(func(t *testing.T, version uint16, body []byte) {
		if v, err := ReadPayload(sealed(version, body...), nil); err == nil {
			checkBuilt(t, v)
		}
	})
}
