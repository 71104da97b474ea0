package config

import (
	"errors"
	"regexp"
	"strings"
)

// originPattern matches a scheme, a host and a port. They go into headers, so nothing else may pass.
const originPattern = `https?://(?:[a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]+)?`

// A Basemap is a server of raster tiles. Its zero value is none.
type Basemap struct {
	// URL has {z}, {x} and {y} in it, and starts with Origin.
	URL, Origin string
}

func basemap() value {
	parse := func(text string) (Basemap, error) {
		if text == "" {
			return Basemap{}, nil
		}
		match := regexp.MustCompile(`^(` + originPattern + `)/\S+$`).FindStringSubmatch(text)
		if match == nil || !strings.Contains(text, "{z}") || !strings.Contains(text, "{x}") ||
			!strings.Contains(text, "{y}") {
			return Basemap{}, errors.New("argument must be like https://tiles.example.com/{z}/{x}/{y}.png")
		}
		return Basemap{URL: text, Origin: match[1]}, nil
	}
	return scalar("url", func(s *Settings) *Basemap { return &s.HTTPBasemap }, parse,
		func(b Basemap) string { return b.URL })
}

func origins() value {
	parse := func(text string) ([]string, error) {
		valid, list := regexp.MustCompile(`^(?:\*|`+originPattern+`/?)$`), strings.Fields(text)
		for i, origin := range list {
			if !valid.MatchString(origin) {
				return nil, errors.New("each must be * or like https://app.example.com, without a path")
			}
			list[i] = strings.TrimSuffix(origin, "/")
		}
		return list, nil
	}
	return scalar("origins", func(s *Settings) *[]string { return &s.HTTPOrigins }, parse,
		func(list []string) string { return strings.Join(list, " ") }).asList()
}
