package main

import (
	"context"
	"log/slog"
	"os"
	"strconv"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"

	"github.com/corral-run/corral/bench/internal/trial"
)

// dbosSubject has default options. It runs no script: its workflow is sequence.js, written in Go.
func dbosSubject(t trial.Trial) (trial.Subject, error) {
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	app, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", DatabaseURL: t.Store, Logger: quiet})
	if err != nil {
		return trial.Subject{}, err
	}
	dbos.RegisterWorkflow(app, sumOfSteps)
	return trial.Subject{
		Run: func(context.Context, string, []byte) ([]byte, error) {
			handle, err := dbos.RunWorkflow(app, sumOfSteps, trial.DurableCalls)
			if err != nil {
				return nil, err
			}
			sum, err := handle.GetResult()
			return []byte(strconv.Itoa(sum)), err
		},
	}, dbos.Launch(app)
}

func sumOfSteps(ctx dbos.Context, steps int) (sum int, err error) {
	for i := range steps {
		n, err := dbos.RunAsStep(ctx, func(context.Context) (int, error) { return strconv.Atoi(answer("echo " + strconv.Itoa(i))) })
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}
