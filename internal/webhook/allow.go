// Package webhook sends events over HTTP.
package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// An AllowList holds the URLs that may be posted to. Each stands for its own scheme, host and port exactly, and for
// its path and those below it.
type AllowList []*url.URL

// ParseAllowList reads URLs that are separated by spaces.
func ParseAllowList(text string) (list AllowList, err error) {
	for word := range strings.FieldsSeq(text) {
		u, err := parseURL(word)
		if err == nil && (u.RawQuery != "" || strings.Contains(word, "*")) {
			err = errors.New("it has a query or a wildcard")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", word, err)
		}
		list = append(list, u)
	}
	return list, nil
}

func (list AllowList) String() string {
	words := make([]string, len(list))
	for i, u := range list {
		words[i] = u.String()
	}
	return strings.Join(words, " ")
}

// Check returns the reason why a URL may not be posted to, or nil.
func (list AllowList) Check(target string) error {
	u, err := parseURL(target)
	if err != nil {
		return fmt.Errorf("the URL is refused: %w", err)
	}
	if !slices.ContainsFunc(list, func(allowed *url.URL) bool {
		below := strings.TrimSuffix(allowed.EscapedPath(), "/") + "/"
		return originOf(allowed) == originOf(u) && strings.HasPrefix(u.EscapedPath()+"/", below)
	}) {
		return errors.New("the URL is outside webhook-allow")
	}
	return nil
}

func originOf(u *url.URL) [3]string {
	usualPort := "80"
	if u.Scheme == "https" {
		usualPort = "443"
	}
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), usualPort)}
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("it must start with http:// or https:// and a host")
	case u.User != nil:
		return nil, errors.New("it has a user or a password")
	case strings.Contains(u.Path, "..") || strings.ContainsAny(u.Path, `\%`):
		// A receiver might resolve these to a path outside the allowed one.
		return nil, errors.New(`its path has "..", a backslash or an escaped percent sign`)
	}
	return u, nil
}
