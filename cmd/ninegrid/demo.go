package main

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/demo"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/server"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a server with moving drivers, fences and an arena, and show them on a map",
		Long: `Runs a server on this machine only, fills it with invented drivers, riders and players, and keeps
them moving until Ctrl-C. It writes no files.`,
		Args: cobra.NoArgs,
	}
	port := cmd.Flags().Uint16("port", 7379, "port for Redis clients, or 0 for any free one")
	console := cmd.Flags().String("http", "127.0.0.1:7380", "`address` of the console")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		srv, err := server.New(server.Config{
			Addr:     "127.0.0.1:" + strconv.Itoa(int(*port)),
			Settings: map[string]string{"dir": "", "http": *console, "loglevel": "warning"},
		})
		if err != nil {
			return err
		}
		if err := srv.Start(); err != nil {
			return fmt.Errorf("%w; --port and --http choose other ports", err)
		}
		return errors.Join(runDemo(cmd, srv), srv.Close())
	}
	return cmd
}

func runDemo(cmd *cobra.Command, srv *server.Server) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	client, err := resp.Dial(srv.Addr())
	if err != nil {
		return err
	}
	defer client.Close()
	world, err := demo.Populate(client)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(srv.Addr())
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "The live map is at http://%s\n\nIn another terminal, try:\n\n", srv.HTTPAddr())
	for _, line := range demo.Suggestions() {
		fmt.Fprintf(out, "  redis-cli -p %s %s\n", port, line)
	}
	fmt.Fprintln(out, "\nCtrl-C stops the demo.")
	if err := world.Run(ctx); err != nil {
		return fmt.Errorf("the demo cannot move its world any more: %w", err)
	}
	return nil
}
