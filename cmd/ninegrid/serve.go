package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/server"
)

// A settingFlag holds a flag's text, which the server parses. pflag would repeat a bad password in its error.
type settingFlag struct {
	row         config.Setting
	text        string
	given       bool
	placeholder string
}

func (f *settingFlag) String() string { return f.text }
func (f *settingFlag) Type() string   { return f.placeholder }

func (f *settingFlag) Set(text string) error {
	if f.row.Repeated && f.given {
		text = f.text + "\n" + text
	}
	f.text, f.given = text, true
	return nil
}

// maxPlaceholder keeps a long list of choices from widening every line of --help.
const maxPlaceholder = 20

func addSettingFlags(root *cobra.Command) {
	root.Flags().SortFlags = false
	for _, row := range config.All() {
		placeholder, help := row.Syntax(), row.Help
		if len(placeholder) > maxPlaceholder {
			placeholder, help = "choice", help+"; one of "+strings.ReplaceAll(placeholder, "|", ", ")
		}
		root.Flags().Var(&settingFlag{row: row, text: row.Default, placeholder: placeholder}, row.Name, help)
		if row.Syntax() == "path" {
			continue
		}
		var choices []string
		if strings.Contains(row.Syntax(), "|") {
			choices = strings.Split(row.Syntax(), "|")
		}
		cobra.CheckErr(root.RegisterFlagCompletionFunc(row.Name,
			cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && cmd == root {
			if _, nameErr := config.Find(unknown.GetSpecifiedName()); nameErr != nil &&
				unknown.GetSpecifiedShortnames() == "" {
				return nameErr
			}
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
}

// joinReplicaOf lets --replicaof take its host and port as two arguments, as Redis does.
func joinReplicaOf(args []string) []string {
	at := slices.Index(args, "--replicaof") + 1
	if at == 0 || at+2 > len(args) {
		return args
	}
	if _, err := config.JoinAddress(args[at], args[at+1]); err != nil {
		return args
	}
	return slices.Concat(args[:at], []string{args[at] + " " + args[at+1]}, args[at+2:])
}

func checkServerArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("more than one configuration file; put a setting of several words in quotes")
	}
	if len(args) == 0 {
		return nil
	}
	if _, err := os.Stat(args[0]); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	hint := "a setting of several words goes in quotes"
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		hint = fmt.Sprintf("the nearest command is %q", similar[0])
	}
	return fmt.Errorf("%q is neither a command nor a configuration file (%s)", args[0], hint)
}

func serverConfig(cmd *cobra.Command, args []string) server.Config {
	settings, unknown := config.FromEnvironment(os.Environ())
	for _, err := range unknown {
		cmd.PrintErrln("ninegrid: ignoring an", err)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if setting, ok := flag.Value.(*settingFlag); ok {
			settings[flag.Name] = setting.text
		}
	})
	c := server.Config{Settings: settings, SetMemoryLimit: os.Getenv("GOMEMLIMIT") == "", ReleaseMemory: true}
	if len(args) == 1 {
		c.File = args[0]
	}
	return c
}

func runServer(cmd *cobra.Command, args []string) error {
	// A terminal that closes, or a reader of the messages that goes, must not take the data with it.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	srv, err := server.New(serverConfig(cmd, args))
	if err != nil {
		return err
	}
	signalled, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	context.AfterFunc(signalled, func() {
		restoreSignals() // a second signal ends the process at once
		_ = srv.Close()  // Wait returns the same
	})
	paceCollector()
	if err := srv.Start(); err != nil && !errors.Is(err, server.ErrClosed) {
		return err
	}
	return srv.Wait()
}
