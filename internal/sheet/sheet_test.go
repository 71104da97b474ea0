package sheet

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzGuard(f *testing.F) {
	for _, seed := range []string{"=1+1", "-2+3", "-2.5", "+33 1", "@a", "\t=1", " =1", "'=1", "''-1", "'s-Gravenhage", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		guarded := Guard(text)
		if back := Unguard(guarded); back != text {
			t.Errorf("%q comes back as %q", text, back)
		}
		if back := Field(Column(text, "id")); back != text {
			t.Errorf("the field %q comes back as %q", text, back)
		}
		number, _ := strconv.ParseFloat(guarded, 64)
		if strings.IndexAny(strings.TrimLeft(guarded, " "), "=+-@") == 0 && number == 0 && strings.Trim(guarded, "-+0123456789.eE") != "" {
			t.Errorf("%q is left as a formula", text)
		}
	})
}
