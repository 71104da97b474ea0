package resp

import (
	"strconv"
	"testing"
)

// Each length takes both guesses of its header.
func TestNumbersAreFramedLikeAnyOther(t *testing.T) {
	for _, resp3 := range []bool{false, true} {
		got, want := Writer{RESP3: resp3}, Writer{RESP3: resp3}
		for n := int64(1); n < 1e15; n = n*10 + n%7 {
			for _, n := range []int64{n, -n, n / 1000 * 1000} {
				got.Scaled(n, 8)
				want.DoubleText(strconv.AppendFloat(nil, float64(n)/1e8, 'f', -1, 64))
				got.Fixed(n, 4)
				want.Bulk(strconv.AppendFloat(nil, float64(n)/1e4, 'f', 4, 64))
			}
		}
		for degrees := 180.0; degrees > 0.01; degrees /= 2 {
			got.Degrees(degrees)
			want.DoubleText(strconv.AppendFloat(nil, degrees, 'f', -1, 64))
		}
		if string(got.Buf) != string(want.Buf) {
			t.Errorf("got  %q\nwant %q", got.Buf, want.Buf)
		}
	}
}
