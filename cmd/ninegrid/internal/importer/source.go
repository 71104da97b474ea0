package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gabriel-vasile/mimetype"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// headBytes is how much text decides the format, and so bounds a header and the lines above it.
	headBytes = 1 << 20
	// memoryBytes is how much of a pipe is kept in memory. A longer one is copied to a temporary file.
	memoryBytes = 8 << 20
)

// A source is an input that can be read from its start again and again.
type source struct {
	data       *io.SectionReader
	file       *os.File    // the user's own file, if data is that
	opened     os.FileInfo // what it was like at first
	temporary  *os.File
	encoding   encoding.Encoding
	macEndings bool // lines end with CR alone, as Excel for Mac writes them
}

func newSource(r io.Reader, encodingName string) (*source, error) {
	s := &source{encoding: encoding.Nop}
	if encodingName != "" {
		named, err := htmlindex.Get(encodingName)
		if err != nil {
			return nil, fmt.Errorf("unknown encoding %q; some known ones are windows-1252, utf-16le and gbk",
				encodingName)
		}
		if named != unicode.UTF8 { // whose decoder would replace bad bytes in silence
			s.encoding = named
		}
	}
	if file, isFile := r.(*os.File); isFile {
		info, statErr := file.Stat()
		start, seekErr := file.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
			s.file, s.opened, s.data = file, info, io.NewSectionReader(file, start, info.Size()-start)
			return s, nil
		}
	}
	if err := s.copyFrom(r); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *source) copyFrom(r io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(r, memoryBytes))
	if err != nil || len(start) < memoryBytes {
		s.data = io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start)))
		return err
	}
	const failure = "copying the input to a temporary file, whose folder $TMPDIR chooses: %w"
	s.temporary, err = os.CreateTemp("", "ninegrid-import-")
	if err != nil {
		return fmt.Errorf(failure, err)
	}
	_ = os.Remove(s.temporary.Name()) // where an open file can be removed, even a kill leaves nothing behind
	size, err := io.Copy(s.temporary, io.MultiReader(bytes.NewReader(start), r))
	if err != nil {
		return fmt.Errorf(failure, err)
	}
	s.data = io.NewSectionReader(s.temporary, 0, size)
	return nil
}

func (s *source) close() error {
	if s.temporary == nil {
		return nil
	}
	defer os.Remove(s.temporary.Name())
	return s.temporary.Close()
}

// unchanged fails if the file may no longer be the one that was checked.
func (s *source) unchanged() error {
	if s.file == nil {
		return nil
	}
	now, err := s.file.Stat()
	if err == nil && (now.Size() != s.opened.Size() || !now.ModTime().Equal(s.opened.ModTime())) {
		return errors.New("the file changed while it was being read; import a copy of it")
	}
	return err
}

func (s *source) bytes() io.Reader { return io.NewSectionReader(s.data, 0, s.data.Size()) }

// decoded returns the input in UTF-8, if it is in the encoding that the user or a byte-order mark names.
func (s *source) decoded() io.Reader {
	return transform.NewReader(s.bytes(), unicode.BOMOverride(s.encoding.NewDecoder()))
}

// head returns the start of the text, unchecked. If there is more, it is longer than headBytes.
func (s *source) head() (string, error) {
	start, err := io.ReadAll(io.LimitReader(s.decoded(), headBytes+1))
	if err != nil {
		return "", err
	}
	head := string(start)
	if isBlank(head) {
		return "", errors.New("the file is empty")
	}
	s.macEndings = !strings.Contains(head, "\n")
	s.normalize(start)
	return string(start), nil
}

// normalize turns old line endings into LF.
func (s *source) normalize(text []byte) {
	if s.macEndings {
		replaceByte(text, '\r', '\n')
	}
}

func replaceByte(text []byte, old, replacement byte) {
	for at := bytes.IndexByte(text, old); at >= 0; at = bytes.IndexByte(text, old) {
		text[at], text = replacement, text[at+1:]
	}
}

// checkHead fails if the input does not start as text, and says what to do about a format that it knows.
func (s *source) checkHead(head string) error {
	_, err := io.CopyN(io.Discard, s.text(), int64(len(head)))
	if err == nil {
		return nil
	}
	if strings.HasPrefix(head, "REDIS0") || strings.HasPrefix(head, "VALKEY0") {
		return errors.New("this is a Redis snapshot; load its keys with ninegrid import --from FILE")
	}
	const convert = "; convert it with GDAL: ogr2ogr -f GeoJSON -t_srs EPSG:4326 out.geojson FILE"
	kind, _ := mimetype.DetectReader(s.bytes())
	switch kind.Extension() {
	case ".shp", ".shx", ".dbf":
		return errors.New("this is part of a shapefile" + convert + ".shp")
	case ".sqlite":
		return errors.New("this is a GeoPackage or another SQLite database" + convert)
	case ".parquet":
		return errors.New("this is a Parquet file" + convert)
	case ".xlsx", ".xls", ".ods":
		return errors.New("this is a spreadsheet's workbook; save the sheet as CSV")
	case ".gz":
		return errors.New("the file is compressed; unpack it on the way: gunzip -c FILE | ninegrid import KEY -")
	case ".zip", ".kmz", ".bz2", ".xz", ".zst", ".7z", ".tar":
		return fmt.Errorf("this is a %s archive; unpack it, and import the file inside", kind.Extension())
	}
	return err
}

// text returns the input as UTF-8. Reading fails, naming the line, at what is not text.
func (s *source) text() *textReader {
	return &textReader{source: s, r: transform.NewReader(s.decoded(), encoding.UTF8Validator), line: 1}
}

type textReader struct {
	source *source
	r      io.Reader
	line   int
	json   bool // record separators (RFC 7464) become spaces
}

func (t *textReader) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	t.source.normalize(p[:n])
	if t.json {
		replaceByte(p[:n], recordSeparator, ' ')
	}
	text, _, hasNUL := bytes.Cut(p[:n], []byte{0})
	t.line += bytes.Count(text, []byte{'\n'})
	if hasNUL {
		err = fmt.Errorf("line %d has a NUL byte; if the file is UTF-16, say --encoding utf-16le", t.line)
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = notUTF8(t.line)
	}
	return len(text), err
}

func notUTF8(line int) error {
	return fmt.Errorf("line %d is not UTF-8 text; name the file's encoding, as in --encoding windows-1252", line)
}
