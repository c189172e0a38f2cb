package postgres

import "testing"

func TestAServerThatWouldWaitForUsIsRefused(t *testing.T) {
	for standbys, refused := range map[string]bool{
		``:                       false,
		`east, deltastore_2`:     false,
		`ANY 1 ("a, *", "b""*")`: false,
		`*`:                      true,
		`FIRST 1 (east,*)`:       true,
		`"*"`:                    true,
		`2 (east, "DeltaStore")`: true,
	} {
		s := server{Version: oldestVersion, WALLevel: "logical", MayReplicate: true, Standbys: standbys, Application: "deltastore"}
		if err := s.check(); (err != nil) != refused {
			t.Errorf("%s: got %v", standbys, err)
		}
	}
}
