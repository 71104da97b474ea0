package importer

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxRecordLines bounds what a quote that is never closed can pull into memory.
const maxRecordLines = 10_000

// A record is a row of a table before its cells have names. They are valid only until the next record.
type record struct {
	line   int
	cells  []string
	quotes quoting
	err    error
}

// quoting is what a record's quotes show of the program that wrote it.
type quoting int

const (
	undecided   quoting = iota
	strayQuotes         // it breaks the rules of CSV, so its writer took quotes for text
	realQuotes          // it has a cell that a writer of CSV had to quote
)

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t' // for a space before an opening quote; it would eat tabs too
	return reader
}

// firstRecord takes stray quotes as text. It returns nothing if there is no record.
func firstRecord(text string, separator rune) (record []string, length int) {
	r := newCSVReader(strings.NewReader(text), separator)
	r.LazyQuotes = true
	record, _ = r.Read()
	return record, int(r.InputOffset())
}

// split reads a line as TSV is defined (IANA's text/tab-separated-values): without quoting.
func (t *table) split(line string) []string {
	return strings.Split(strings.TrimRight(line, "\r\n"), string(t.separator))
}

// quotesAreText reports whether a TSV file comes from a program that does not quote, as GeoNames' do. Then even a cell
// that is wholly in quotes keeps them.
func (t *table) quotesAreText() (bool, error) {
	seen := undecided
	err := t.records(func(r record) bool {
		seen = max(seen, r.quotes)
		return seen != realQuotes
	})
	return seen == strayQuotes, err
}

// records yields the records below the header.
func (t *table) records(yield func(record) bool) error {
	lines := &lineFeed{from: bufio.NewReaderSize(t.source.text(), 64<<10), first: 1}
	for lines.first < t.bodyLine && lines.has(1) {
		lines.drop(1)
	}
	parser := newCSVReader(lines, t.separator)
	for lines.has(1) {
		r, length := record{}, 1
		if t.literal {
			r.cells = t.split(lines.held[0])
		} else if !isBlank(lines.held[0]) { // the parser would skip it, and go on to the next
			r, length = t.parse(parser, lines)
		}
		if lines.err != nil && !errors.Is(lines.err, io.EOF) {
			break
		}
		r.line = lines.first
		lines.drop(length)
		if !yield(r) {
			return nil
		}
	}
	if errors.Is(lines.err, io.EOF) {
		return nil
	}
	return lines.err
}

// parse reads the record that starts on the first line held, and returns how many lines it takes. A bad one takes only
// its first, so that a stray quote costs no other row.
func (t *table) parse(parser *csv.Reader, lines *lineFeed) (r record, length int) {
	read := func(lazy bool) ([]string, error) {
		lines.rewind()
		parser.LazyQuotes = lazy
		return parser.Read()
	}
	cells, err := read(false)
	if errors.Is(err, csv.ErrBareQuote) { // as in 6" pipe
		r.quotes = strayQuotes
		cells, err = read(true)
	}
	switch {
	case err != nil || lines.ranOut:
		r.err = errors.New("a quoted cell is not closed, or has text after its end")
	case lines.fed > 1 && t.joinsRows(lines.held[:lines.fed]):
		r.err = fmt.Errorf("a quote joins lines %d to %d, which are rows of their own, into one cell; "+
			`to keep it as text, put its cell in quotes and double it, as in """Big Rock"`,
			lines.first, lines.first+lines.fed-1)
	case t.separator == '\t' && !t.fits(cells) && t.isWholeRow(lines.held[0]):
		r.err = errors.New("a quote joins several of its cells into one")
	default:
		if r.quotes == undecided && t.separator == '\t' && slices.ContainsFunc(cells, needsQuotesInTSV) {
			r.quotes = realQuotes
		}
		r.cells = cells
		return r, lines.fed
	}
	r.quotes = strayQuotes
	return r, 1
}

func needsQuotesInTSV(text string) bool { return strings.ContainsAny(text, "\t\n\"") }

// joinsRows reports whether the lines of one record are several rows. A cell that is meant to have line breaks leaves
// the position on just one of them.
func (t *table) joinsRows(lines []string) bool {
	first := slices.IndexFunc(lines, t.isWholeRow)
	return first >= 0 && slices.ContainsFunc(lines[first+1:], t.isWholeRow)
}

// A lineFeed gives the CSV parser one line for each Read, so that the parser never reads past its record. It holds the
// lines until they are dropped, so that they can be parsed again.
type lineFeed struct {
	from    *bufio.Reader
	err     error    // from's
	held    []string // each ends with LF
	first   int      // the number of the first
	fed     int      // how many of them the parser has begun
	pending string   // what it has yet to get of the last
	ranOut  bool     // it asked for a line that it could not have
}

// has reports whether n lines can be held.
func (l *lineFeed) has(n int) bool {
	for len(l.held) < n && l.err == nil {
		var line string
		line, l.err = l.from.ReadString('\n')
		if l.err == nil {
			l.held = append(l.held, line)
		} else if line != "" {
			l.held = append(l.held, line+"\n")
		}
	}
	return len(l.held) >= n
}

func (l *lineFeed) rewind() { l.fed, l.pending, l.ranOut = 0, "", false }

func (l *lineFeed) drop(n int) { l.held, l.first = l.held[n:], l.first+n }

func (l *lineFeed) Read(p []byte) (int, error) {
	if l.pending == "" {
		if l.fed == maxRecordLines || !l.has(l.fed+1) {
			l.ranOut = true
			return 0, io.EOF
		}
		l.pending, l.fed = l.held[l.fed], l.fed+1
	}
	n := copy(p, l.pending)
	l.pending = l.pending[n:]
	return n, nil
}
