package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/clusteradmin"
)

func newClusterCommand() *cobra.Command {
	var admin clusteradmin.Admin
	var replicas int
	var replicaOf string
	// Each subcommand ends by showing the cluster. Its first argument is the node to ask.
	sub := func(use, short string, args cobra.PositionalArgs, run func(context.Context, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			admin.Nodes, admin.Progress = []string{args[0]}, cmd.ErrOrStderr()
			if err := run(ctx, args); err != nil {
				return err
			}
			return admin.Status(ctx, cmd.OutOrStdout())
		}}
	}
	create := sub("create ADDR...", "Form a cluster of empty nodes; the first ones become the primaries",
		cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
			admin.Nodes = args
			return admin.Create(ctx, replicas)
		})
	create.Flags().IntVar(&replicas, "replicas", 0, "replicas for each primary")
	add := sub("add ADDR NEW", "Add the empty node NEW, as a primary without slots or as a replica",
		cobra.ExactArgs(2), func(ctx context.Context, args []string) error { return admin.Add(ctx, args[1], replicaOf) })
	add.Flags().StringVar(&replicaOf, "replica-of", "", "the address or id of the `node` whose shard it joins")
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Create, inspect and resize a cluster",
		Long: `Works on servers that run with --cluster-enabled yes. ADDR is any node's HOST:PORT. A node's
address, as given to create or add, is the one that clients and other nodes will use.`,
		Example: `  ninegrid cluster create 10.0.0.{1..6}:6379 --replicas 1
  ninegrid cluster add 10.0.0.1:6379 10.0.0.7:6379
  ninegrid cluster rebalance 10.0.0.1:6379`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("see ninegrid cluster --help") },
	}
	cmd.AddCommand(create, add,
		sub("status ADDR", "Show the nodes, their roles and their slots",
			cobra.ExactArgs(1), func(context.Context, []string) error { return nil }),
		sub("rebalance ADDR", "Move slots until every primary has an equal share",
			cobra.ExactArgs(1), func(ctx context.Context, _ []string) error { return admin.Rebalance(ctx, slotProgress()) }),
		sub("remove ADDR NODE", "Move away the slots of NODE, an address or id, and take it out",
			cobra.ExactArgs(2), func(ctx context.Context, args []string) error {
				return admin.Remove(ctx, args[1], slotProgress())
			}),
	)
	admin.Login.AddLoginFlags(cmd.PersistentFlags())
	return cmd
}

func slotProgress() func(done, total int) {
	bar := newProgressBar(1, "moving slots")
	return func(done, total int) {
		bar.ChangeMax(max(total, 1))
		_ = bar.Set(done) // it fails only to draw
	}
}
