package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const byteOrderMark = "\ufeff"

// ReadFile applies a file in redis.conf's syntax and notes its path. The error names every line that is wrong.
func (s *Settings) ReadFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	s.File, err = filepath.Abs(path)
	if err != nil {
		return err
	}
	var faults []error
	lines := splitLines(content)
	for i, line := range lines {
		if err := s.applyLine(line); err != nil {
			faults = append(faults, fmt.Errorf("%s:%d: %w", path, i+1, err))
		}
	}
	s.keepRedisSnapshots(lines)
	return errors.Join(faults...)
}

func splitLines(content []byte) []string {
	text := strings.TrimSuffix(strings.TrimPrefix(string(content), byteOrderMark), "\n")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

// lineWords returns no words for a comment or an empty line.
func lineWords(line string) ([]string, error) {
	if strings.HasPrefix(strings.TrimSpace(line), "#") {
		return nil, nil
	}
	return resp.Split(line)
}

// findInFile is Find, but also takes the other names that Redis and Valkey have for a setting.
func findInFile(name string) (Setting, error) {
	if row, err := Find(currentName(name)); err == nil {
		return row, nil
	}
	return Find(name)
}

func (s *Settings) applyLine(line string) error {
	words, err := lineWords(line)
	if len(words) == 0 {
		return err
	}
	row, err := findInFile(words[0])
	if err != nil {
		if known, refused := s.applyRedisLine(words); known {
			return refused
		}
		return err
	}
	args := words[1:]
	if len(args) == 0 || (len(args) > 1 && !row.list) {
		return fmt.Errorf("%s: wrong number of arguments; it takes %s", row.Name, row.syntax)
	}
	text := strings.Join(args, " ")
	switch {
	case row.Repeated:
		text = row.Get(s) + "\n" + JoinWords(args)
	case row.Name == "save" && text != "": // save lines add up, and an empty one clears them
		text = row.Get(s) + " " + text
	}
	if err := row.Set(s, text); err != nil {
		return fmt.Errorf("%s: %w", row.Name, err)
	}
	return nil
}

// Rewrite makes the configuration file say what s holds. Comments, the order of lines and the spelling of values
// that have not changed stay; settings that differ from their default and have no line are added at the end.
func (s *Settings) Rewrite() error {
	path, err := filepath.EvalSymlinks(s.File)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	for _, row := range table {
		if row.Secret && row.Get(s) != "" {
			mode &^= 0o007
		}
	}
	return ReplaceFile(path, s.rewritten(splitLines(content)), mode)
}

func (s *Settings) rewritten(lines []string) string {
	inFile := Default()
	for _, line := range lines {
		_ = inFile.applyLine(line) // a line that is wrong sets nothing, and stays for its author to mend
	}
	inFile.keepRedisSnapshots(lines)
	var out strings.Builder
	written := map[string]bool{}
	write := func(row Setting) {
		if !written[row.Name] {
			written[row.Name] = true
			out.WriteString(row.lines(s))
		}
	}
	for _, line := range lines {
		if row, found := settingOf(line); found && row.Get(s) != row.Get(&inFile) {
			write(row)
		} else {
			out.WriteString(line + "\n")
		}
	}
	for _, row := range table {
		if row.Get(s) != row.Get(&inFile) {
			write(row)
		}
	}
	return out.String()
}

func settingOf(line string) (row Setting, found bool) {
	words, _ := lineWords(line)
	if len(words) == 0 {
		return row, false
	}
	row, err := findInFile(words[0])
	return row, err == nil
}

// lines spells the setting for a file. Quoting keeps any value on its own line.
func (row Setting) lines(s *Settings) (lines string) {
	text := row.Get(s)
	switch {
	case row.Repeated:
		for entry := range strings.Lines(text) {
			lines += row.Name + " " + strings.TrimSpace(entry) + "\n"
		}
		return lines
	case row.list && text != "":
		return row.Name + " " + JoinWords(strings.Fields(text)) + "\n"
	}
	return row.Name + " " + JoinWords([]string{text}) + "\n"
}

// JoinWords is the reverse of resp.Split. It quotes only the words that need it.
func JoinWords(words []string) string {
	spelled := make([]string, len(words))
	for i, word := range words {
		spelled[i] = resp.Quote(word)
		if word != "" && len(spelled[i]) == len(word)+2 && !strings.ContainsAny(word, " '") {
			spelled[i] = word
		}
	}
	return strings.Join(spelled, " ")
}

// ReplaceFile leaves either the old content or the new, whenever the process stops.
func ReplaceFile(path, content string, mode os.FileMode) error {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(content)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// syncFolder makes a rename outlast a power cut. Windows cannot sync a folder.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
