package importer

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/geojson"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
)

var xmlStart = regexp.MustCompile(`^\s*<(?:\?xml|!--|gpx|kml|osm)`)

func looksLikeXML(head string) bool { return xmlStart.MatchString(head) }

// An element is any element of a GPX file, with all that is inside it.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []element  `xml:",any"`
}

func (e element) attribute(name string) string {
	for _, a := range e.Attributes {
		if a.Name.Local == name {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// gpxRows yields waypoints as points, and routes and tracks as lines.
func (s *source) gpxRows(notes *notes, yield func(row) bool) error {
	decoder := xml.NewDecoder(s.decoded())
	decoder.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if s.encoding != encoding.Nop || strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return r, nil // --encoding or a byte-order mark has been applied
		}
		return charset.NewReaderLabel(label, r)
	}
	counts, inside := make(map[string]int), false
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return xmlFault(err)
		}
		start, isStart := token.(xml.StartElement)
		tag := start.Name.Local
		switch {
		case !isStart:
		case tag == "gpx":
			inside = true
		case !inside:
			return fmt.Errorf("this is XML with the root <%.40s>, not GPX; "+
				"convert KML or the like with GDAL: ogr2ogr -f GeoJSON out.geojson FILE", tag)
		default:
			var e element
			if err := decoder.DecodeElement(&e, &start); err != nil {
				return xmlFault(err)
			}
			if tag != "wpt" && tag != "rte" && tag != "trk" {
				notes.leaveOut(line, fmt.Sprintf("the file's own <%.40s>", tag))
				continue
			}
			counts[tag]++
			r := row{line: line, fallback: tag + strconv.Itoa(counts[tag]), geometry: new(geometry)}
			if tag == "wpt" {
				r.readWaypoint(e)
			} else {
				r.err = r.readPath(e)
			}
			if !yield(r) {
				return nil
			}
		}
	}
}

func xmlFault(err error) error {
	fault, isSyntax := errors.AsType[*xml.SyntaxError](err)
	if !isSyntax {
		return err
	}
	if fault.Msg == "invalid UTF-8" {
		return notUTF8(fault.Line)
	}
	return fmt.Errorf("line %d: invalid XML: %s", fault.Line, fault.Msg)
}

func (r *row) readWaypoint(waypoint element) {
	p := point{lon: waypoint.attribute("lon"), lat: waypoint.attribute("lat")}
	for _, child := range waypoint.Children {
		if child.XMLName.Local == "ele" {
			p.altitude = strings.TrimSpace(child.Text)
		} else {
			r.addElement(child, "")
		}
	}
	r.geometry.points = []point{p}
}

// addElement makes cells of an element's text and attributes, and of those of all inside it. A link gives link,
// link.text and link.type; an extension gives its innermost names.
func (r *row) addElement(e element, prefix string) {
	name := prefix + e.XMLName.Local
	if text := strings.TrimSpace(e.Text); text != "" {
		r.cells = append(r.cells, cell{name, text})
	}
	for _, a := range e.Attributes {
		if a.Name.Local == "href" {
			r.cells = append(r.cells, cell{name, a.Value})
		} else if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" {
			r.cells = append(r.cells, cell{name + "." + a.Name.Local, a.Value})
		}
	}
	if name == "link" {
		prefix = "link."
	}
	for _, child := range e.Children {
		r.addElement(child, prefix)
	}
}

// readPath reads a route, which has its points, or a track, which has them in segments.
func (r *row) readPath(path element) error {
	var segments [][]element
	var route []element
	for _, child := range path.Children {
		switch child.XMLName.Local {
		case "trkseg":
			segments = append(segments, child.Children)
		case "rtept":
			route = append(route, child)
		default:
			r.addElement(child, "")
		}
	}
	var lines [][]geom.Coord
	leftOut := make(map[string]bool)
	for _, segment := range append(segments, route) {
		line, err := lineThrough(segment, leftOut)
		if err != nil {
			return err
		}
		if len(line) > 0 {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return fmt.Errorf("the <%s> has no points", path.XMLName.Local)
	}
	var shape geom.T = geom.NewMultiLineString(geom.XY).MustSetCoords(lines)
	if len(lines) == 1 {
		shape = geom.NewLineString(geom.XY).MustSetCoords(lines[0])
	}
	text, err := geojson.Marshal(shape)
	if err != nil {
		return err
	}
	*r.geometry, err = parseShape(gjson.ParseBytes(text))
	for _, tag := range slices.Sorted(maps.Keys(leftOut)) {
		r.geometry.leftOut = append(r.geometry.leftOut, fmt.Sprintf("<%.40s> along a track or route", tag))
	}
	return err
}

// lineThrough returns the positions of the points among some elements, and adds the tags of all else to leftOut.
func lineThrough(elements []element, leftOut map[string]bool) (line []geom.Coord, err error) {
	for _, e := range elements {
		if tag := e.XMLName.Local; tag != "rtept" && tag != "trkpt" {
			leftOut[tag] = true
			continue
		}
		lon, lat, err := point{lon: e.attribute("lon"), lat: e.attribute("lat")}.degrees()
		if err != nil {
			return nil, fmt.Errorf("point %d: %w", len(line)+1, err)
		}
		line = append(line, geom.Coord{lon, lat})
		for _, detail := range e.Children {
			leftOut[detail.XMLName.Local] = true
		}
	}
	if len(line) == 1 {
		line = append(line, line[0]) // a line needs two points, and a recording can pause after one
	}
	return line, nil
}
