package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

func sampleReport() *Report {
	measured := func(workload, server string, u Unit, values ...float64) Result {
		var repeats []Figures
		for _, v := range values {
			repeats = append(repeats, Figures{{"", u, v}, {CPUEach, Seconds, 1.234e-6}, {"rows", Plain, 50}})
		}
		return Summarise(workload, server, repeats)
	}
	return &Report{subject: "us", conditions: "A & B.", failures: []string{"slow: fell\nover"}, results: []Result{
		measured("query", "us", PerSecond, 1_300_000, 1_000_000, 1_200_000),
		measured("size", "us", ByteCount, 70, 90),
		measured("query", "<a|b>", PerSecond, 100_000),
		measured("size", "<a|b>", ByteCount, 60),
		measured("query", "slow", PerSecond, 999.9),
		measured("size", "slow", ByteCount, 200),
	}}
}

func TestTableHoldsMediansAndRatiosToTheBestPeer(t *testing.T) {
	want := `| Workload | Server | Result      | Spread | Ratio  | CPU/op  | Client | p50 | p99 | Resident | Also |
| -------- | ------ | ----------- | ------ | ------ | ------- | ------ | --- | --- | -------- | --- |
| query    | us     | 1,200,000/s | 25%    | 12.0×  | 1.23 µs |        |     |     |          | rows: 50.0 |
| query    | <a\|b> | 100,000/s   |        |        | 1.23 µs |        |     |     |          | rows: 50.0 |
| query    | slow   | 1,000/s     |        |        | 1.23 µs |        |     |     |          | rows: 50.0 |
| size     | us     | 80.0 B      | 25%    | 0.750× | 1.23 µs |        |     |     |          | rows: 50.0 |
`
	if got := sampleReport().Markdown(); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "Failed: `slow: fell`\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestChartDrawsBarsInProportionAndKeepsNamesAsText(t *testing.T) {
	var chart struct {
		Labels []string `xml:"text"`
		Bars   []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(sampleReport().SVG()), &chart); err != nil {
		t.Fatal(err)
	}
	if chart.Bars[1].Width != "340" || chart.Bars[2].Width != "28" || chart.Labels[3] != "<a|b>" {
		t.Errorf("got %+v", chart)
	}
}
