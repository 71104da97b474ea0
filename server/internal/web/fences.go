package web

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

const (
	maxFences     = 500
	maxShapeBytes = 4 << 20
	maxStreams    = 8
	maxEvents     = 25
)

type fence struct {
	Name string `json:"name"`
	// A polygon has Parts, so that the page needs no rule for reading rings. Any other Shape is in the words of
	// FENCE.SET.
	Parts  []polygon.Outline `json:"parts,omitempty"`
	Shape  []string          `json:"shape,omitempty"`
	Stream name              `json:"stream"`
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
		f := fence{Name: shown(fenceName), Shape: definition["shape"].Strings(), Stream: nameOf(definition["stream"].Text)}
		for _, word := range f.Shape {
			size += len(word)
		}
		if size > maxShapeBytes {
			break
		}
		if len(f.Shape) == 0 {
			continue // it has just been deleted
		}
		if p, err := polygonOf(f.Shape); p != nil && err == nil {
			f.Parts, f.Shape = p.Outlines(), nil
		}
		list.Fences = append(list.Fences, f)
	}
	return list
}

// polygonOf returns nil for a shape of another kind.
func polygonOf(shape []string) (*polygon.Polygon, error) {
	switch shape[0] {
	case "BYGEOJSON":
		return polygon.ParseGeoJSON([]byte(shape[1]), math.MaxInt)
	case "BYPOLYGON":
		vertices := make([][2]float64, len(shape)/2-1)
		for i, word := range shape[2:] {
			degrees, err := strconv.ParseFloat(word, 64)
			if err != nil {
				return nil, err
			}
			vertices[i/2][i%2] = degrees
		}
		return polygon.New(vertices, math.MaxInt)
	}
	return nil, nil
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
