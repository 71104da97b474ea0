package web

import (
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

func (r *request) key() string { return r.query.Get("key") }

func (r *request) number(name string) float64 {
	n, err := strconv.ParseFloat(r.query.Get(name), 64)
	if err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
		return n
	}
	if r.err == nil {
		r.err = fmt.Errorf("%s is not a number", name)
	}
	return 0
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

// shown keeps a user's bytes short and legible.
func shown(bytes string) string {
	const longest = 200
	text := bytes
	if !utf8.ValidString(text) {
		text = resp.Quote(text[:min(len(text), longest)])
	}
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*s…", longest, text)
	}
	return text
}
