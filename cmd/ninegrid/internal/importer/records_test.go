package importer

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestQuotesInTSVAreTextUnlessASpreadsheetWroteThem(t *testing.T) {
	const header = "id\tname\tlat\tlon\n"
	expect(t, header+"1\t\"Big Rock\t48\t2\n2\t\"Mid\"\t49\t3\n3\tPipe 6\"\t50\t4\n", Options{},
		`1 2 48 name|"Big Rock`, `2 3 49 name|"Mid"`, `3 4 50 name|Pipe 6"`)
	expect(t, header+"1\t\"Big Rock\t48\t2\n2\tMid\t49\t3\n3\tPipe 6\"\t50\t4\n", Options{},
		`1 2 48 name|"Big Rock`, `2 3 49 name|Mid`, `3 4 50 name|Pipe 6"`)
	expect(t, "name\tlat\tlon\tnote\n\"Big\t48\t2\t6\"\n", Options{}, `"Big 2 48 note|6"`)
	expect(t, header+"1\t\"\"\"Big Rock\"\t48\t2\n2\t\"two\nlines\ttab\"\t49\t3\n3\t\"a, b\"\t50\t4\n", Options{},
		`1 2 48 name|"Big Rock`, "2 3 49 name|two\nlines\ttab", `3 4 50 name|a, b`)
	expect(t, "\"id\"\t\"lat\"\t\"lon\"\n\"a\"\t1\t2\n\"b\"c\"\t3\t4\n", Options{},
		"a 2 1 ", "line 3: a quoted cell is not closed")
}

func TestAFileWithoutAHeaderAsGeoNamesWritesIt(t *testing.T) {
	const file = "11\t\"Le Roc\" Nord\tRoc,Rok,Rocher,Fels,Rots\t42.5\t1.5\tT\t\n12\tVila\t\t42.6\t1.6\tP\t7\n"
	expect(t, file, Options{Columns: []string{"id", "name", "-", "lat", "lon"}},
		`11 1.5 42.5 name|"Le Roc" Nord|column6|T`, "12 1.6 42.6 name|Vila|column6|P|column7|7",
		"left out: cells that --columns marks with - (line 1)")
}

func TestAQuoteInCSVSwallowsNoRow(t *testing.T) {
	expect(t, "id,name,lat,lon\n1,\"Big Rock,48,2\n2,Mid,49,3\n3,Pipe 6\",50,4\n", Options{},
		"2 3 49 name|Mid", `3 4 50 name|Pipe 6"`, "line 2: a quote joins lines 2 to 4")
	const header = "id,lat,lon,a,b\n"
	expect(t, header+"1,48,2,6\" pipe,\"two\nlines\"\n2,49,3,,\n", Options{}, "1 2 48 a|6\" pipe|b|two\nlines", "2 3 49 ")
	expect(t, header+"1,48,2,6\" pipe,\"open\n2,49,3,,\n", Options{}, "2 3 49 ", "line 2: a quoted cell is not closed")
	expect(t, header+"1,48,2,6\" pipe,\"open\n2,49,3,,7\"\n", Options{}, `2 3 49 b|7"`, "line 2: a quote joins lines 2 to 3")
}

func TestWhatAWriterOfCSVQuotesReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		pieces := []string{`"`, ",", "\t", "\n", ";", " ", "é", `""`, "\n\n", strings.Repeat("long", 1100)}
		value := "a"
		for range random.IntN(5) {
			value += pieces[random.IntN(len(pieces))]
		}
		return value + "z"
	}
	for _, separator := range separators {
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = separator
		records, want := [][]string{{"a", "id", "lat", "lon", "b"}}, []string(nil)
		for i := range 200 {
			a, b := text(), text()
			records = append(records, []string{a, fmt.Sprint(i), "1", "2", b})
			want = append(want, fmt.Sprintf("%d 2 1 a|%s|b|%s", i, a, b))
		}
		if err := w.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		expect(t, file.String(), Options{}, want...)
	}
}

func TestTitlesAboveTheHeaderAreCounted(t *testing.T) {
	expect(t, "[Draft] Places; by lat\nShape\n\"6 inch, unclosed\n,,,,\n\nid,lat,lon\na,1,2\n", Options{},
		"a 2 1 ", "left out: text above the header (3 times, from line 1)")
}
