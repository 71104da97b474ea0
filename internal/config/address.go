package config

import (
	"errors"
	"net"
	"strconv"
	"strings"
)

const maxHostLength = 255

// IsHost reports that text could be a host name or an IP address, and so is safe in INFO and in a file.
func IsHost(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%"
	return text != "" && len(text) <= maxHostLength && strings.Trim(text, allowed) == ""
}

// JoinAddress checks the address of a primary and returns it as host:port.
func JoinAddress(host, port string) (string, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("Invalid master port") //nolint:staticcheck // Redis's text
	}
	if !IsHost(host) {
		return "", errors.New("the primary's host is neither a name nor an IP address")
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// SplitAddress is the reverse of JoinAddress. The empty address gives zero values.
func SplitAddress(addr string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(addr)
	port, _ = strconv.Atoi(digits)
	return host, port
}

func primaryAddress() value {
	parse := func(text string) (string, error) {
		words := strings.Fields(text)
		if len(words) == 0 || strings.EqualFold(strings.Join(words, " "), "no one") {
			return "", nil
		}
		if len(words) == 2 {
			return JoinAddress(words[0], words[1])
		}
		if host, port, err := net.SplitHostPort(words[0]); err == nil && len(words) == 1 {
			return JoinAddress(host, port)
		}
		return "", errors.New("argument must be a host and a port")
	}
	format := func(addr string) string {
		if addr == "" {
			return ""
		}
		host, port := SplitAddress(addr)
		return host + " " + strconv.Itoa(port)
	}
	return scalar("host port", func(s *Settings) *string { return &s.ReplicaOf }, parse, format).asList()
}
