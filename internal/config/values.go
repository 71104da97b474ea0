package config

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A value converts between one field of Settings and its text.
type value struct {
	syntax string
	// list says that the text is several words, which a file gives without quotes around them all.
	list bool
	get  func(*Settings) string
	set  func(*Settings, string) error
}

type duration = time.Duration

// scalar makes a value from a field and its two conversions.
func scalar[T any](syntax string, field func(*Settings) *T, parse func(string) (T, error), format func(T) string) value {
	return value{
		syntax: syntax,
		get:    func(s *Settings) string { return format(*field(s)) },
		set: func(s *Settings, text string) error {
			parsed, err := parse(text)
			if err == nil {
				*field(s) = parsed
			}
			return err
		},
	}
}

func text(syntax string, field func(*Settings) *string) value {
	return scalar(syntax, field, func(t string) (string, error) { return t, nil }, func(t string) string { return t })
}

func yesNo(field func(*Settings) *bool) value {
	parse := func(text string) (bool, error) {
		if yes := strings.EqualFold(text, "yes"); yes || strings.EqualFold(text, "no") {
			return yes, nil
		}
		return false, errors.New("argument must be 'yes' or 'no'")
	}
	return scalar("yes|no", field, parse, func(yes bool) string {
		if yes {
			return "yes"
		}
		return "no"
	})
}

// either is a choice between two words, of which the second sets the field.
func either(off, on string, field func(*Settings) *bool) value {
	parse := func(text string) (bool, error) {
		if isOn := strings.EqualFold(text, on); isOn || strings.EqualFold(text, off) {
			return isOn, nil
		}
		return false, errors.New("argument(s) must be one of the following: " + off + ", " + on)
	}
	return scalar(off+"|"+on, field, parse, func(isOn bool) string {
		if isOn {
			return on
		}
		return off
	})
}

func oneOf[T ~string](field func(*Settings) *T, choices ...T) value {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	parse := func(text string) (T, error) {
		if name := strings.ToLower(text); slices.Contains(names, name) {
			return T(name), nil
		}
		return "", errors.New("argument(s) must be one of the following: " + strings.Join(names, ", "))
	}
	return scalar(strings.Join(names, "|"), field, parse, func(choice T) string { return string(choice) })
}

func integer[T int | int64](field func(*Settings) *T, least, most T) value {
	return number("number", field, parseInteger, 1, int64(least), int64(most))
}

func size[T int | int64](field func(*Settings) *T, least, most T) value {
	return number("bytes", field, parseSize, 1, int64(least), int64(most))
}

func seconds(field func(*Settings) *duration) value {
	return number("seconds", field, parseInteger, time.Second, 0, maxInt)
}

func milliseconds(field func(*Settings) *duration, least int64) value {
	return number("milliseconds", field, parseInteger, time.Millisecond, least, maxInt)
}

func microseconds(field func(*Settings) *duration) value {
	return number("microseconds", field, parseInteger, time.Microsecond, -1, math.MaxInt64/int64(time.Microsecond))
}

// number is a whole count of some unit, between two bounds.
func number[T ~int | ~int64](
	syntax string, field func(*Settings) *T, parse func(string) (int64, error), unit T, least, most int64,
) value {
	parseInRange := func(text string) (T, error) {
		n, err := parse(text)
		if err == nil && (n < least || n > most) {
			err = fmt.Errorf("argument must be between %d and %d inclusive", least, most)
		}
		return T(n) * unit, err
	}
	return scalar(syntax, field, parseInRange, func(n T) string { return strconv.FormatInt(int64(n/unit), 10) })
}

func parseInteger(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("argument couldn't be parsed into an integer")
	}
	return n, nil
}

var sizeUnits = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": kb, "m": 1e6, "mb": mb, "g": 1e9, "gb": 1 << 30}

func parseSize(text string) (int64, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	unit, known := sizeUnits[strings.ToLower(suffix)]
	if err != nil || !known || n > math.MaxInt64/unit {
		return 0, errors.New("argument must be a memory value")
	}
	return n * unit, nil
}

func permissions() value {
	parse := func(text string) (fs.FileMode, error) {
		mode, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return 0, errors.New("argument must be an octal number from 0 to 777")
		}
		return fs.FileMode(mode), nil
	}
	return scalar("octal", func(s *Settings) *fs.FileMode { return &s.UnixSocketPerm }, parse,
		func(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) })
}
