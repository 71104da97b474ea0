package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/importer"
)

// previewRows is how many members, and how many fences, a dry run shows.
const previewRows = 5

// preview shows what each column is used for, and the first members and fences as they would be stored.
func preview(w io.Writer, file *importer.File, target importer.Target) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "Format: %s\n", file.Format)
	if len(file.Columns) > 0 {
		fmt.Fprint(out, "\nCOLUMN\tUSED AS\n")
	}
	for _, column := range file.Columns {
		fmt.Fprintf(out, "%s\t%v\n", shown(column.Title), column.Role)
	}
	var members, fences []string
	err := file.Each(func(p importer.Place) bool {
		switch {
		case p.Err != nil:
		case p.Shape == "" && len(members) < previewRows:
			members = append(members,
				fmt.Sprintf("%s\t%v\t%v\t%s\n", shown(p.Name), p.Lon, p.Lat, shownFields(p.Fields)))
		case p.Shape != "" && len(fences) < previewRows:
			fences = append(fences,
				fmt.Sprintf("%s\t%s\t%s\n", shown(p.Name), gjson.Get(p.Shape, "type").Str, shownFields(p.Fields)))
		}
		return len(members) < min(previewRows, file.Members) || len(fences) < min(previewRows, file.Fences)
	})
	if len(members) > 0 {
		fmt.Fprint(out, "\nMEMBER\tLON\tLAT\tFIELDS\n", strings.Join(members, ""))
	}
	if len(fences) > 0 {
		fmt.Fprint(out, "\nFENCE\tSHAPE\tFIELDS\n", strings.Join(fences, ""))
	}
	fmt.Fprintf(out, "\n%s: %s, %s, %s; nothing was sent\n", target.Key,
		counted(file.Members, "member"), counted(file.Fences, "fence"), counted(file.Bad, "bad row"))
	if file.Fences > 0 && target.Stream != "" {
		fmt.Fprintf(out, "Each member inside a fence adds an event to %s; --no-stream makes none.\n", target.Stream)
	}
	return cmp.Or(err, out.Flush())
}

func shownFields(fields []string) string {
	var pairs []string
	for pair := range slices.Chunk(fields, 2) {
		pairs = append(pairs, shown(pair[0])+"="+shown(pair[1]))
	}
	return strings.Join(pairs, " ")
}

// shown cuts long text short, and quotes text that has a space or anything that a terminal would obey.
func shown(text string) string {
	const most = 60
	if utf8.RuneCountInString(text) > most {
		text = fmt.Sprintf("%.*s…", most, text)
	}
	quoted := strconv.Quote(text)
	if text == "" || len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}
