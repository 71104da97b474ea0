package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFences     = 500
	maxShapeBytes = 4 << 20
	maxStreams    = 8
	maxEvents     = 25
)

type fence struct {
	Name string `json:"name"`
	// Shape is in the words of FENCE.SET.
	Shape  []string `json:"shape"`
	Stream name     `json:"stream"`
}

type fenceList struct {
	Total  int     `json:"total"`
	Fences []fence `json:"fences"`
}

func listFences(r *request) fenceList {
	names := r.do("FENCE.LIST", r.key()).Strings()
	list, size := fenceList{Total: len(names), Fences: []fence{}}, 0
	for _, fenceName := range names[:min(len(names), maxFences)] {
		definition := fieldsOf(r.do("FENCE.GET", r.key(), fenceName))
		f := fence{shown(fenceName), definition["shape"].Strings(), nameOf(definition["stream"].Text)}
		for _, word := range f.Shape {
			size += len(word)
		}
		if size > maxShapeBytes {
			break
		}
		if len(f.Shape) > 0 { // or it has just been deleted
			list.Fences = append(list.Fences, f)
		}
	}
	return list
}

type event struct {
	At     int64  `json:"at"`
	Event  string `json:"event"`
	Fence  string `json:"fence"`
	Member string `json:"member"`
}

// fenceEvents returns the latest events of the streams that the user may read, newest first.
func fenceEvents(r *request) []event {
	events, streams := []event{}, r.query["stream"]
	for _, stream := range streams[:min(len(streams), maxStreams)] {
		if !r.session.MayRead(stream) {
			continue
		}
		entries, _ := r.try("XREVRANGE", stream, "+", "-", "COUNT", strconv.Itoa(maxEvents))
		for _, entry := range entries.Elems {
			millis, _, _ := strings.Cut(entry.Elems[0].Text, "-")
			at, _ := strconv.ParseInt(millis, 10, 64)
			if f := fieldsOf(entry.Elems[1]); f["fence"].Text != "" {
				events = append(events, event{at, shown(f["event"].Text), shown(f["fence"].Text), shown(f["member"].Text)})
			}
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(b.At, a.At) })
	return events[:min(len(events), maxEvents)]
}
