package web

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"unicode/utf8"

	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/server/internal/node"
)

// A request keeps its first error, and runs no command after it.
type request struct {
	*http.Request
	query   url.Values
	node    *node.Node
	session *node.Local
	err     error
}

func (r *request) do(words ...string) resp.Value {
	if r.err != nil {
		return resp.Value{}
	}
	var reply resp.Value
	reply, r.err = r.session.Do(words...)
	return reply
}

// try is do for a command whose refusal only leaves something out.
func (r *request) try(words ...string) (reply resp.Value, ok bool) {
	reply = r.do(words...)
	if reply.Kind == resp.KindError {
		r.err = nil
		return resp.Value{}, false
	}
	return reply, r.err == nil
}

func (r *request) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *request) selectDatabase() {
	if db := r.query.Get("db"); db != "" && db != "0" {
		r.do("SELECT", db)
	}
}

func (r *request) key() string { return r.query.Get("key") }

func (r *request) number(name string) float64 {
	n, err := strconv.ParseFloat(r.query.Get(name), 64)
	if err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
		return n
	}
	r.fail(fmt.Errorf("%s is not a number", name))
	return 0
}

// offset reads a cursor that counts from 0, which is also its default.
func (r *request) offset() int {
	n, err := strconv.ParseUint(cmp.Or(r.query.Get("cursor"), "0"), 10, 48)
	if err != nil {
		r.fail(errors.New("cursor is not a number"))
	}
	return int(n)
}

func spell(n float64) string { return strconv.FormatFloat(n, 'g', -1, 64) }

func numberOf(v resp.Value) float64 {
	n, _ := strconv.ParseFloat(v.Text, 64)
	return n
}

// fieldsOf reads a map as RESP2 spells it.
func fieldsOf(v resp.Value) map[string]resp.Value {
	fields := make(map[string]resp.Value)
	for i := 0; i+1 < len(v.Elems); i += 2 {
		fields[v.Elems[i].Text] = v.Elems[i+1]
	}
	return fields
}

// A name is a user's bytes: as text to show, and escaped to put in a later request.
type name struct {
	Text    string `json:"text"`
	Escaped string `json:"escaped"`
}

func nameOf(bytes string) name { return name{shown(bytes), url.QueryEscape(bytes)} }

// shown keeps a name short and legible.
func shown(bytes string) string { return legible(bytes, 200) }

// shownValue does so for a value.
func shownValue(bytes string) string { return legible(bytes, 2000) }

// legible quotes bytes that are not text, and says how long they were if it cuts them.
func legible(bytes string, longest int) string {
	text := bytes
	if !utf8.ValidString(text) {
		text = resp.Quote(text[:min(len(text), longest)])
	}
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*s… (%d bytes)", longest, text, len(bytes))
	}
	return text
}

// pairsOf reads a map, in order, for showing.
func pairsOf(v resp.Value) (pairs [][2]string) {
	for i := 0; i+1 < len(v.Elems); i += 2 {
		pairs = append(pairs, [2]string{shown(v.Elems[i].Text), shownValue(v.Elems[i+1].Text)})
	}
	return pairs
}

// requireKey is for a route whose commands would pass with less than the right to read the key.
func (r *request) requireKey() {
	if !r.session.MayRead(r.key()) {
		r.fail(errors.New("NOPERM No permissions to access a key"))
	}
}
