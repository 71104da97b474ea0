package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// maxAskedFences bounds the fences that are asked for their streams.
	maxAskedFences = 5000
	maxStreams     = 100
	maxEvents      = 25
	// maxEventPages bounds how far a stream is read back, past the events of other keys.
	maxEventPages, eventPage = 20, 50
)

// A streamList is the streams of the first Asked of a key's Total fences.
type streamList struct {
	Streams []name `json:"streams"`
	Asked   int    `json:"asked"`
	Total   int    `json:"total"`
}

func fenceStreams(r *request) streamList {
	fences := r.do("FENCE.LIST", r.key()).Strings()
	list := streamList{Streams: []name{}, Total: len(fences)}
	for _, fence := range fences[:min(len(fences), maxAskedFences)] {
		stream, has := streamOf(r, r.key(), fence)
		if has && !slices.Contains(list.Streams, nameOf(stream)) && r.session.MayRead(stream) {
			if len(list.Streams) == maxStreams {
				break
			}
			list.Streams = append(list.Streams, nameOf(stream))
		}
		list.Asked++
	}
	return list
}

func streamOf(r *request, key, fence string) (stream string, has bool) {
	definition, _ := r.try("FENCE.GET", key, fence)
	named := fieldsOf(definition)["stream"]
	return named.Text, named.Kind == resp.KindBulk
}

type event struct {
	At     int64  `json:"at"`
	Event  string `json:"event"`
	Fence  string `json:"fence"`
	Member string `json:"member"`
	// Or is another key that the event may be from.
	Or string `json:"or,omitempty"`
}

// An eventSource tells one key's events from those of others in a stream. An event names only its fence and its
// member, so where fences of two keys have one name, the member decides.
type eventSource struct {
	*request
	stream string
	owners map[string][]string // by a fence's name, the keys with such a fence; none unless the request's is one
}

func (s eventSource) ownersOf(fence string) []string {
	owners, known := s.owners[fence]
	if known {
		return owners
	}
	writes := func(key string) bool {
		stream, has := streamOf(s.request, key, fence)
		return has && stream == s.stream
	}
	if writes(s.key()) {
		owners = []string{s.key()}
		for _, other := range s.query["other"] {
			if other != s.key() && s.session.MayRead(other) && writes(other) {
				owners = append(owners, other)
			}
		}
	}
	s.owners[fence] = owners
	return owners
}

// read returns an entry as an event, unless it is not one of the request's key.
func (s eventSource) read(entry resp.Value) (e event, own bool) {
	f := fieldsOf(entry.Elems[1])
	owners := s.ownersOf(f["fence"].Text)
	if len(owners) > 1 {
		holders := slices.DeleteFunc(slices.Clone(owners), func(key string) bool {
			score, _ := s.try("ZSCORE", key, f["member"].Text)
			return score.Kind != resp.KindBulk
		})
		if len(holders) > 0 {
			owners = holders
		}
	}
	if len(owners) == 0 || owners[0] != s.key() {
		return e, false
	}
	millis, _, _ := strings.Cut(entry.Elems[0].Text, "-")
	at, _ := strconv.ParseInt(millis, 10, 64)
	or := shown(strings.Join(owners[1:], ", "))
	return event{at, shown(f["event"].Text), shown(f["fence"].Text), shown(f["member"].Text), or}, true
}

func (s eventSource) latest() (events []event) {
	before := "+"
	for range maxEventPages {
		entries, _ := s.try("XREVRANGE", s.stream, before, "-", "COUNT", strconv.Itoa(eventPage))
		for _, entry := range entries.Elems {
			if e, own := s.read(entry); own {
				events = append(events, e)
			}
			before = "(" + entry.Elems[0].Text
		}
		if len(entries.Elems) < eventPage || len(events) >= maxEvents {
			break
		}
	}
	return events
}

// fenceEvents returns the key's latest events in the streams that the user may read, newest first.
func fenceEvents(r *request) []event {
	r.requireKey()
	events, streams := []event{}, r.query["stream"]
	for _, stream := range streams[:min(len(streams), maxStreams)] {
		if r.session.MayRead(stream) {
			events = append(events, eventSource{r, stream, map[string][]string{}}.latest()...)
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(b.At, a.At) })
	return events[:min(len(events), maxEvents)]
}
