package web

import (
	"fmt"
	"strings"
	"testing"
)

func TestPolygonsAreDrawnAsTheyAreRead(t *testing.T) {
	for shape, want := range map[string]string{
		"BYPOLYGON 4 -130 1 60 1 60 9 -130 9":   "[[[[-130 1] [60 1] [60 9] [-130 9] [-130 1]]]]",
		"BYPOLYGON 4 -170 1 170 1 170 9 -170 9": "[[[[190 1] [170 1] [170 9] [190 9] [190 1]]]]",
		"BYPOLYGON 3 10 70 120 70 -120 70":      "[[[[10 70] [120 70] [240 70] [370 70] [370 90] [10 90]]]]",
		`BYGEOJSON {"type":"Polygon","coordinates":[[[1,1],[9,1],[9,9]],[[7,2],[8,2],[8,3]]]}`: "" +
			"[[[[1 1] [9 1] [9 9] [1 1]] [[7 2] [8 2] [8 3] [7 2]]]]",
	} {
		p, err := polygonOf(strings.Fields(shape))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%.0f", p.Outlines()); got != want {
			t.Errorf("%s is drawn as %s", shape, got)
		}
	}
}
