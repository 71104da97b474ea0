package str

// A Match is a run of bytes that two strings share.
type Match struct {
	A, B   int // where it starts in each
	Length int
}

// CommonRuns returns a longest common subsequence of a and b as runs, the last first. Among several it picks the one
// that Redis picks. It takes constant time and one bit of memory for each pair of bytes.
func CommonRuns(a, b []byte) []Match {
	// dropA says, for each pair of prefixes that end in different bytes, that shortening a keeps more in common.
	dropA := make([]uint64, len(a)*len(b)/64+1)
	if len(a) > 0 {
		row := make([]int32, len(b))
		for i, x := range a {
			var left, diagonal int32
			for j, above := range row {
				if x == b[j] {
					left = diagonal + 1
				} else if above > left {
					cell := uint(i*len(b) + j)
					dropA[cell/64] |= 1 << (cell % 64)
					left = above
				}
				row[j], diagonal = left, above
			}
		}
	}
	var runs []Match
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch cell := i*len(b) + j; {
		case a[i] == b[j]:
			n := 0
			for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
				n++
			}
			runs = append(runs, Match{A: i + 1, B: j + 1, Length: n})
		case dropA[cell/64]>>(cell%64)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs
}
