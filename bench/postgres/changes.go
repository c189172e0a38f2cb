package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// change makes the changes of one run. Deletes take the oldest rows, so every update finds its own.
func (b *bench) change(ctx context.Context) error {
	const inserts, deletes = perTransaction * 3 / 10, perTransaction / 10
	random := rand.New(rand.NewPCG(uint64(b.nextID), 0))
	for range *changes / perTransaction {
		chosen := map[int]bool{}
		var ids []int
		for len(ids) < perTransaction-inserts-deletes {
			if id := b.deleted + deletes + random.IntN(b.nextID-b.deleted-deletes); !chosen[id] {
				chosen[id] = true
				ids = append(ids, id)
			}
		}
		_, err := b.conn.Exec(ctx, `
			with updated as (update orders set status = 'sent', total = total + 1, revision = revision + 1 where id = any ($3)),
				deleted as (delete from orders where id >= $4 and id < $5)`+newRows,
			b.nextID, b.nextID+inserts-1, ids, b.deleted, b.deleted+deletes)
		if err != nil {
			return err
		}
		b.nextID += inserts
		b.deleted += deletes
	}
	return nil
}

// onlyDecode parses the changes that the slot has, and acknowledges none.
func (b *bench) onlyDecode(ctx context.Context) error {
	conn, err := pgconn.Connect(ctx, "replication=database")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	arguments := []string{"proto_version '1'", "publication_names '" + slot + "'"}
	if err := pglogrepl.StartReplication(ctx, conn, slot, 0, pglogrepl.StartReplicationOptions{PluginArgs: arguments}); err != nil {
		return err
	}
	for left := *changes / perTransaction * perTransaction; left > 0; {
		received, err := conn.ReceiveMessage(ctx)
		if err != nil {
			return err
		}
		data, ok := received.(*pgproto3.CopyData)
		if !ok {
			return fmt.Errorf("the server sent %+v", received)
		}
		if data.Data[0] != pglogrepl.XLogDataByteID {
			continue
		}
		logged, err := pglogrepl.ParseXLogData(data.Data[1:])
		if err != nil {
			return err
		}
		message, err := pglogrepl.Parse(logged.WALData)
		if err != nil {
			return err
		}
		switch message.(type) {
		case *pglogrepl.InsertMessage, *pglogrepl.UpdateMessage, *pglogrepl.DeleteMessage:
			left--
		}
	}
	return nil
}
