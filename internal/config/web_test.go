package config

import "testing"

// These settings go into the headers of responses.
func TestWebSettingsTakeOnlyPlainOrigins(t *testing.T) {
	for _, bad := range [][2]string{
		{"http-basemap", "https://a.invalid/{z}/{x}.png"}, {"http-basemap", "javascript:{z}{x}{y}"},
		{"http-basemap", "https://a.invalid;script-src/{z}/{x}/{y}"}, {"http-basemap", "https://{s}.invalid/{z}/{x}/{y}"},
		{"http-origins", "a.invalid"}, {"http-origins", "https://a.invalid/map"}, {"http-origins", "* null"},
	} {
		s := Default()
		if s.Apply(map[string]string{bad[0]: bad[1]}) == nil {
			t.Errorf("%s took %s", bad[0], bad[1])
		}
	}
}
