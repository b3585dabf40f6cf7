package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
)

const defaultOpenFlow = "tcp:127.0.0.1:6653"

func (a *app) serveCommand() *cobra.Command {
	config := server.Config{Registry: a.registry}
	var level slog.Level
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the controller",
		Long: `Run the controller until SIGINT or SIGTERM. It logs to standard error, in JSON under
--json. The first start writes admin.token in the state directory; your own
flowpact commands find that token by themselves.`,
		Example: `  flowpact serve
  flowpact serve --openflow unix:/var/run/openvswitch/flowpact/openflow --api 127.0.0.1:9696 --state /var/lib/flowpact
  flowpact serve --store etcd://10.0.0.1:2379,10.0.0.2:2379,10.0.0.3:2379 --api 10.0.0.1:9696 --api-cert api.pem --api-key api.key`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.StateDir == "" {
				return usageError(command, "serve needs --state DIR, as there is no home directory to default to")
			}
			if config.History < 1 {
				return usageError(command, "--history keeps at least 1 change")
			}
			if err := config.Check(); err != nil {
				return usageError(command, err.Error())
			}
			config.Log = a.logger(level)
			return serve(command.Context(), config)
		},
	}
	stateDir, _ := client.DefaultStateDir() // Without one, the flag is required.
	flags := command.Flags()
	flags.StringVar(&config.OpenFlow, "openflow", defaultOpenFlow, "where switches connect: tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH")
	flags.StringVar(&config.OVSDBSocket, "ovsdb-socket", ovsdb.LocalSocket(), "the `path` of the local switch's database, which follows $OVS_RUNDIR; \"\" for none")
	flags.StringVar(&config.OVSDB, "ovsdb", "", "where the databases of other switches connect: an `address` as for --openflow, with the same certificates")
	flags.StringVar(&config.API, "api", client.DefaultServer, "where the HTTP API is served: HOST:PORT")
	flags.StringVar(&config.StateDir, "state", stateDir, "the directory that keeps the transactions and the token")
	flags.StringVar(&config.APITLS.Cert, "api-cert", "", "serve the API with TLS, with the certificate in this PEM `file`")
	flags.StringVar(&config.APITLS.Key, "api-key", "", "the `file` with that certificate's key")
	flags.StringVar(&config.OpenFlowTLS.Cert, "openflow-cert", "", "the PEM `file` with the certificate for an ssl: address")
	flags.StringVar(&config.OpenFlowTLS.Key, "openflow-key", "", "the `file` with that certificate's key")
	flags.StringVar(&config.OpenFlowTLS.CA, "openflow-ca", "", "the `file` with the authority that signs the switches' certificates")
	flags.BoolVar(&config.Insecure, "insecure", false, "allow listening beyond loopback without TLS")
	etcdFlags(flags, &config.Etcd)
	flags.StringVar(&config.Advertise, "advertise", "", "where the other controllers reach this one's API: `HOST:PORT` (default: that of --api)")
	flags.IntVar(&config.History, "history", store.DefaultRetention.Changes, "how many changes to keep for history and rollback")
	flags.IntVar(&config.RequestMemory, "request-memory", memory.DefaultPool>>20, "the memory that all changes under way share, in `MiB`; queries have as much again")
	flags.DurationVar(&config.SweepInterval, "sweep-interval", fleet.DefaultSweepInterval, "the pause between full syncs of the switches")
	flags.BoolVar(&config.LogEvents, "log-events", false, "also write the events of rules to the log")
	flags.DurationVar(&config.UpdateGrace, "update-grace", fleet.DefaultUpdateGrace, "the time that a switch's flow cache gets to follow each step of a consistent update")
	flags.TextVar(&config.Zones, "conntrack-zones", policy.ZoneRange{}, "the conntrack zones that switches may use: `FIRST-LAST` (default "+policy.DefaultZones.String()+")")
	flags.BoolVar(&config.Adopt, "adopt", false, "take over switches that hold foreign flows, and remove those")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	neutronFlags(flags, &config.Neutron)
	return command
}

func etcdFlags(flags *pflag.FlagSet, etcd *server.Etcd) {
	flags.StringVar(&etcd.URL, "store", "", "the state is in etcd, shared by several controllers: `etcd://HOST:PORT[,...][/PREFIX]`")
	flags.StringVar(&etcd.TLS.CA, "etcd-ca", "", "use TLS to etcd, and trust the authority in this PEM `file`")
	flags.StringVar(&etcd.TLS.Cert, "etcd-cert", "", "the PEM `file` with a client certificate for etcd")
	flags.StringVar(&etcd.TLS.Key, "etcd-key", "", "the `file` with that certificate's key")
}

func (a *app) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.Err, options))
	}
	return slog.New(slog.NewTextHandler(a.Err, options))
}

func serve(ctx context.Context, config server.Config) error {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()

	s, err := server.Open(ctx, config)
	if err != nil {
		return err
	}
	tokenFile, err := offerToken(s)
	if err != nil {
		config.Log.Warn("commands will need FLOWPACT_TOKEN, as the token could not be left for them", "error", err)
	}
	var failure error
	select {
	case failure = <-s.Serve():
	case <-ctx.Done():
	}
	release() // A second signal ends the process at once.
	if tokenFile != "" {
		// It goes first: once the address is free, the file may be a successor's.
		_ = os.Remove(tokenFile)
	}
	return errors.Join(failure, s.Close())
}

// offerToken leaves the token where this user's clients look for that of the
// server's address.
func offerToken(s *server.Server) (path string, err error) {
	if path, err = client.TokenFile(s.APIAddr()); err != nil {
		return "", err
	}
	return path, server.WriteToken(path, s.Token())
}
