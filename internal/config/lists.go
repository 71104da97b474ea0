package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/webhook"
)

func (v value) asList() value {
	v.list = true
	return v
}

func addresses(field func(*Settings) *[]string) value {
	parse := func(text string) ([]string, error) { return strings.Fields(text), nil }
	return scalar("addresses", field, parse, func(hosts []string) string { return strings.Join(hosts, " ") }).asList()
}

func allowedURLs() value {
	field := func(s *Settings) *webhook.AllowList { return &s.WebhookAllow }
	return scalar("urls", field, webhook.ParseAllowList, webhook.AllowList.String).asList()
}

func names(field func(*Settings) *[]string) value {
	v := addresses(field)
	v.syntax = "names"
	return v
}

func users() value {
	parse := func(text string) (users [][]string, err error) {
		for line := range strings.Lines(text) {
			words, err := resp.Split(line)
			if err != nil {
				return nil, err
			}
			if len(words) > 0 {
				users = append(users, words)
			}
		}
		return users, nil
	}
	format := func(users [][]string) string {
		lines := make([]string, len(users))
		for i, words := range users {
			lines[i] = JoinWords(words)
		}
		return strings.Join(lines, "\n")
	}
	return scalar("rules", func(s *Settings) *[][]string { return &s.Users }, parse, format).asList()
}

func savePoints() value {
	errInvalid := errors.New("Invalid save parameters") //nolint:staticcheck // Redis's text
	parse := func(text string) (points []SavePoint, err error) {
		words := strings.Fields(text)
		for ; len(words) >= 2; words = words[2:] {
			after, afterErr := parseInteger(words[0])
			changes, changesErr := parseInteger(words[1])
			if afterErr != nil || changesErr != nil || after < 1 || after > maxInt || changes < 0 {
				return nil, errInvalid
			}
			points = append(points, SavePoint{After: duration(after) * time.Second, Changes: changes})
		}
		if len(words) > 0 {
			return nil, errInvalid
		}
		return points, nil
	}
	format := func(points []SavePoint) string {
		pairs := make([]string, len(points))
		for i, point := range points {
			pairs[i] = fmt.Sprintf("%d %d", int64(point.After/time.Second), point.Changes)
		}
		return strings.Join(pairs, " ")
	}
	return scalar("pairs", func(s *Settings) *[]SavePoint { return &s.Save }, parse, format).asList()
}

func outputLimits() value {
	get := func(s *Settings) string {
		return fmt.Sprintf("normal %v slave %v pubsub %v",
			s.OutputLimits.Normal, s.OutputLimits.Replica, s.OutputLimits.PubSub)
	}
	return value{syntax: "limits", list: true, get: get, set: setOutputLimits}
}

func (l OutputLimit) String() string {
	return fmt.Sprintf("%d %d %d", l.Hard, l.Soft, int64(l.SoftFor/time.Second))
}

// setOutputLimits changes only the classes that text names.
//
//nolint:staticcheck // Redis's texts
func setOutputLimits(s *Settings, text string) error {
	limits, words := s.OutputLimits, strings.Fields(text)
	if len(words) == 0 || len(words)%4 != 0 {
		return errors.New("Wrong number of arguments in buffer limit configuration.")
	}
	classes := map[string]*OutputLimit{
		"normal": &limits.Normal, "replica": &limits.Replica, "slave": &limits.Replica, "pubsub": &limits.PubSub,
	}
	for ; len(words) > 0; words = words[4:] {
		class := classes[strings.ToLower(words[0])]
		if class == nil {
			return errors.New("Invalid client class specified in buffer limit configuration.")
		}
		hard, hardErr := parseSize(words[1])
		soft, softErr := parseSize(words[2])
		softFor, timeErr := parseInteger(words[3])
		if errors.Join(hardErr, softErr, timeErr) != nil || softFor < 0 || softFor > maxInt {
			return errors.New("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
		}
		*class = OutputLimit{Hard: hard, Soft: soft, SoftFor: duration(softFor) * time.Second}
	}
	s.OutputLimits = limits
	return nil
}

// EventClasses is a set of the letters of notify-keyspace-events, with A expanded.
type EventClasses uint16

const (
	lettersOfA   = "g$lshzxetd"
	eventLetters = lettersOfA + "nKEm"

	classesOfA EventClasses = 1<<len(lettersOfA) - 1
)

// Has reports whether the set holds a letter.
func (c EventClasses) Has(letter byte) bool {
	i := strings.IndexByte(eventLetters, letter)
	return i >= 0 && c&(1<<i) != 0
}

func (c EventClasses) String() string {
	var letters []byte
	if c&classesOfA == classesOfA {
		letters, c = append(letters, 'A'), c&^classesOfA
	}
	for _, letter := range []byte(eventLetters) {
		if c.Has(letter) {
			letters = append(letters, letter)
		}
	}
	return string(letters)
}

func eventClasses() value {
	parse := func(text string) (classes EventClasses, err error) {
		for _, letter := range []byte(text) {
			switch i := strings.IndexByte(eventLetters, letter); {
			case letter == 'A':
				classes |= classesOfA
			case i >= 0:
				classes |= 1 << i
			default:
				//nolint:staticcheck // Redis's text
				return 0, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
			}
		}
		return classes, nil
	}
	return scalar("letters", func(s *Settings) *EventClasses { return &s.NotifyKeyspaceEvents }, parse,
		EventClasses.String)
}
