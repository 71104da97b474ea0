package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// recordSeparator starts each value of a JSON sequence (RFC 7464), and so of a GeoJSON sequence.
const recordSeparator = '\x1e'

func trimJSON(text string) string { return strings.Trim(text, " \t\r\n"+string(recordSeparator)) }

// looksLikeJSON looks far enough to tell an object, or an array of them, from a title in brackets.
func looksLikeJSON(head string) bool {
	rest, isArray := strings.CutPrefix(trimJSON(head), "[")
	rest, isObject := strings.CutPrefix(trimJSON(rest), "{")
	return isObject || isArray && rest == "]"
}

// jsonReader tells JSON Lines, where a broken line is only a bad row, from documents, where nothing after a fault can
// be trusted. The first line may be the broken one.
func (s *source) jsonReader(head string) (format string, rows rowReader) {
	isObject := func(line string) bool {
		return strings.HasPrefix(trimJSON(line), "{") && json.Valid([]byte(trimJSON(line)))
	}
	first, rest, _ := strings.Cut(trimJSON(head), "\n")
	second, _, _ := strings.Cut(trimJSON(rest), "\n")
	err := newJSONDecoder(strings.NewReader(trimJSON(head))).SkipValue()
	isBroken := err != nil && !errors.Is(err, io.ErrUnexpectedEOF)
	format = "JSON"
	if strings.Contains(head, `"coordinates"`) {
		format = "GeoJSON"
	}
	if isObject(first) && second != "" || isObject(second) && isBroken {
		return format + " Lines", s.jsonLines
	}
	return format, s.jsonDocuments
}

func newJSONDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (s *source) jsonText() io.Reader {
	text := s.text()
	text.json = true
	return text
}

func (s *source) jsonLines(notes *notes, yield func(row) bool) error {
	lines := bufio.NewReaderSize(s.jsonText(), 64<<10)
	for number := 1; ; number++ {
		line, readErr := lines.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		var err error
		switch value := gjson.Parse(line); {
		case isBlank(line):
		case !json.Valid([]byte(line)):
			cause := json.Unmarshal([]byte(line), new(struct{}))
			err = emit(yield, row{line: number, err: fmt.Errorf("invalid JSON: %w", cause)})
		case value.IsArray() || value.Get("type").Str == "FeatureCollection":
			err = newDocuments(strings.NewReader(line), number, notes, yield).read()
		default:
			err = emitObject(value, row{line: number}, yield)
		}
		if err != nil || readErr != nil {
			return unlessStopped(err)
		}
	}
}

func (s *source) jsonDocuments(notes *notes, yield func(row) bool) error {
	return unlessStopped(newDocuments(s.jsonText(), 1, notes, yield).read())
}

// errStopped unwinds a reader whose caller wants no more rows.
var errStopped = errors.New("stopped")

func emit(yield func(row) bool, r row) error {
	if !yield(r) {
		return errStopped
	}
	return nil
}

func unlessStopped(err error) error {
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// documents reads JSON values one after another. The elements of an array, and the features of a collection, are rows,
// and only one of them is in memory at a time.
type documents struct {
	decoder *jsontext.Decoder
	lines   *lineIndex
	notes   *notes
	yield   func(row) bool
}

func newDocuments(r io.Reader, line int, notes *notes, yield func(row) bool) *documents {
	lines := &lineIndex{r: r, line: line}
	return &documents{newJSONDecoder(lines), lines, notes, yield}
}

func (d *documents) read() (err error) {
	for err == nil {
		if d.decoder.PeekKind() == '{' {
			err = d.object()
		} else {
			err = d.array()
		}
	}
	if fault, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		return fmt.Errorf("line %d: invalid JSON: %w, at %.80q",
			d.lines.at(fault.ByteOffset), fault.Err, cmp.Or(fault.JSONPointer, "/"))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(d.lines.err, err)
}

// value returns the next value and the line on which it starts.
func (d *documents) value() (gjson.Result, int, error) {
	raw, err := d.decoder.ReadValue()
	return gjson.Parse(string(raw)), d.lines.at(d.decoder.InputOffset() - int64(len(raw))), err
}

func (d *documents) array() error {
	opening, err := d.decoder.ReadToken()
	if err != nil {
		return err
	}
	if opening.Kind() != '[' {
		return fmt.Errorf("line %d: invalid JSON: %.40q is not an object or an array",
			d.lines.at(d.decoder.InputOffset()), opening.String())
	}
	for item, lastLine := 1, 0; d.decoder.PeekKind() != ']'; item++ {
		value, line, err := d.value()
		if err != nil {
			return err
		}
		r := row{line: line}
		if line == lastLine {
			r.item = item
		}
		lastLine = line
		if err := emitObject(value, r, d.yield); err != nil {
			return err
		}
	}
	_, err = d.decoder.ReadToken()
	return err
}

// object reads an object that is not inside another. It is a FeatureCollection if it has an array of features and no
// other type before them; otherwise it is one row.
func (d *documents) object() error {
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	line := d.lines.at(d.decoder.InputOffset())
	var members []string
	isCollection, mayBeCollection := false, true
	for d.decoder.PeekKind() != '}' {
		name, _, err := d.value()
		if err != nil {
			return err
		}
		if name.Str == "features" && mayBeCollection && d.atArrayOfObjects() {
			isCollection = true
			if err := d.array(); err != nil {
				return err
			}
			continue
		}
		value, _, err := d.value()
		if err != nil {
			return err
		}
		switch name.Str {
		case "type":
			mayBeCollection = value.Str == "FeatureCollection"
		case "crs": // at once, as it usually comes before all the features
			if err := checkCRS(value); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
		members = append(members, name.Raw+":"+value.Raw)
	}
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	object := gjson.Parse("{" + strings.Join(members, ",") + "}")
	if !isCollection {
		return emitObject(object, row{line: line}, d.yield)
	}
	for _, what := range foreignMembers(object, "collection") {
		d.notes.leaveOut(line, what)
	}
	return nil
}

// atArrayOfObjects reports whether the next value is an array that, as far as it has been read, starts with an object
// or is empty.
func (d *documents) atArrayOfObjects() bool {
	if d.decoder.PeekKind() != '[' {
		return false
	}
	_, inside, _ := bytes.Cut(d.decoder.UnreadBuffer(), []byte("["))
	inside = bytes.TrimSpace(inside)
	return len(inside) == 0 || inside[0] == '{' || inside[0] == ']'
}

// A lineIndex passes text on, and tells the line of any offset that is not before the last one asked for.
type lineIndex struct {
	r      io.Reader
	err    error // r's, unless it is EOF
	read   int64
	breaks []int64 // the offsets of the line breaks that are not yet counted
	line   int
}

func (l *lineIndex) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	for line := range bytes.Lines(p[:n]) {
		l.read += int64(len(line))
		if line[len(line)-1] == '\n' {
			l.breaks = append(l.breaks, l.read-1)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		l.err = err
	}
	return n, err
}

func (l *lineIndex) at(offset int64) int {
	for len(l.breaks) > 0 && l.breaks[0] < offset {
		l.breaks, l.line = l.breaks[1:], l.line+1
	}
	return l.line
}
