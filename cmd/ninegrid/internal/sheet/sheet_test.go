package sheet

import (
	"errors"
	"strconv"
	"strings"
	"testing"
)

func FuzzGuard(f *testing.F) {
	for _, seed := range []string{
		"=1+1", "-2+3", "-2.5", "+33 1", "@a", "\t=1", " =1", "'=1", "''-1", "'s-Gravenhage", "",
	} {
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
		_, err := strconv.ParseFloat(guarded, 64)
		if strings.IndexAny(strings.TrimLeft(guarded, " "), "=+-@") == 0 && errors.Is(err, strconv.ErrSyntax) {
			t.Errorf("%q is left as a formula", text)
		}
	})
}
