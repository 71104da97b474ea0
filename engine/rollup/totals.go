package rollup

// Totals sum up some amounts. The zero value is of none.
type Totals struct {
	Count    int64
	Min, Max float64
	// The sum is sum + carry, where carry holds what rounding took from sum. So the order of the amounts, and how
	// they were grouped into buckets, does not show in the result.
	sum, carry float64
}

func totalsOf(amount float64) Totals { return Totals{Count: 1, Min: amount, Max: amount, sum: amount} }

// Sum is the sum of the amounts.
func (t Totals) Sum() float64 { return t.sum + t.carry }

func (t *Totals) merge(other Totals) {
	if t.Count == 0 {
		*t = other
		return
	}
	sum := t.sum + other.sum
	taken := sum - t.sum
	t.carry += other.carry + ((t.sum - (sum - taken)) + (other.sum - taken))
	t.sum, t.Count = sum, t.Count+other.Count
	t.Min, t.Max = min(t.Min, other.Min), max(t.Max, other.Max)
}
