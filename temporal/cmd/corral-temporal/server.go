package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/BurntSushi/toml"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/corral-run/corral/internal/secret"
)

// An environment is the TEMPORAL_ variables, which say how to reach the server.
type environment map[string]string

// takeEnvironment removes them from the process, so that no command inherits them.
func takeEnvironment() environment {
	env := environment{}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "TEMPORAL_") {
			env[name] = secret.FromEnv(name)
			_ = os.Unsetenv(name)
		}
	}
	return env
}

// Environ implements [envconfig.EnvLookup].
func (e environment) Environ() (pairs []string) {
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// LookupEnv implements [envconfig.EnvLookup].
func (e environment) LookupEnv(name string) (string, bool) {
	value, ok := e[name]
	return value, ok
}

func (e environment) options() (client.Options, error) {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{EnvLookup: e})
	if syntax, ok := errors.AsType[toml.ParseError](err); ok { // whose message may quote a key
		err = fmt.Errorf("%s is not valid TOML at line %d", cmp.Or(e["TEMPORAL_CONFIG_FILE"], envconfig.DefaultConfigFilePath()), syntax.Position.Line)
	}
	if err != nil {
		return client.Options{}, err
	}
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	options.HostPort = cmp.Or(options.HostPort, client.DefaultHostPort)
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(redacting(secret.NewKeys(profile.APIKey)))}
	return options, err
}

func (e environment) dial(ctx context.Context, logger *slog.Logger) (client.Client, error) {
	options, err := e.options()
	if err != nil {
		return nil, fmt.Errorf("the Temporal settings: %w", err)
	}
	options.Logger = log.NewStructuredLogger(logger)
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot use the Temporal server at %s (see TEMPORAL_ADDRESS): %w", options.HostPort, err))
	}
	return c, nil
}

// redacting keeps a key out of errors and logs, should a server or a proxy repeat it.
func redacting(keys secret.Keys) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, req, reply, conn, opts...)
		if s := status.Convert(err); keys.Redact(s.Message()) != s.Message() {
			return status.Error(s.Code(), keys.Redact(s.Message()))
		}
		return err
	}
}
