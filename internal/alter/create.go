package alter

import (
	"context"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/txlog"
)

// CreateOptions say what [Create] does if the table exists, or does not.
type CreateOptions struct {
	// IfNotExists leaves an existing table as it is. Replace empties and
	// redefines it, keeping its history, and with MustExist needs one.
	IfNotExists, Replace, MustExist bool
	// ByName and Managed are as in [write.SaveOptions].
	ByName, Managed bool
	Commit          commit.Options
}

// Create makes an empty table.
func Create(ctx context.Context, e *env.Env, log *txlog.Log, def write.Definition, opts CreateOptions) (commit.Result, error) {
	if opts.IfNotExists && opts.Replace {
		return commit.Result{}, deltaerr.InvalidArgument.Errorf("an existing table cannot be both kept and replaced; choose one")
	}
	var target write.Target
	var attempt commit.Func = func(ctx context.Context, snap *txlog.Snapshot) (_ *commit.Change, err error) {
		switch {
		case snap != nil && opts.IfNotExists:
			return nil, nil
		case snap != nil && !opts.Replace:
			return nil, write.ExistsError(log, opts.ByName, deltaerr.Do("use IF NOT EXISTS to keep it, or OR REPLACE to replace it"))
		}
		target, err = write.Define(e, snap, def)
		if err != nil {
			return nil, err
		}
		change := target.Change(opts.operation(), target.Parameters(opts.Managed))
		if snap == nil {
			return change, nil
		}
		return change, write.RemoveAll(ctx, e, snap, change)
	}
	if opts.MustExist {
		attempt = commit.Existing(log, attempt)
	}
	result, err := commit.Run(ctx, log, opts.Commit, attempt)
	if result.Committed {
		target.Announce(e, deltaerr.Do("to do without, choose names such as order_date"))
	}
	return result, err
}

func (o CreateOptions) operation() string {
	switch {
	case o.Replace && o.MustExist:
		return "REPLACE TABLE"
	case o.Replace:
		return "CREATE OR REPLACE TABLE"
	}
	return "CREATE TABLE"
}
