package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nkeys"

	"github.com/muster-fleet/muster/services/internal/folder"
)

// folderFormat is the version of the data folder's layout.
const folderFormat = 1

const keysFile = "keys.json"

type keys struct{ operator, system, control, fleet nkeys.KeyPair }

type storedKeys struct {
	Format   int    `json:"format"`
	Operator string `json:"operator"`
	System   string `json:"system"`
	Control  string `json:"control"`
	Fleet    string `json:"fleet"`
}

// loadKeys reads the folder's keys, and makes them if it is new.
func loadKeys(dir string) (keys, error) {
	path := filepath.Join(dir, keysFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// JetStream files the log under the control account's key, so new keys would hide it.
		if exists(filepath.Join(dir, storeDir)) {
			return keys{}, fmt.Errorf("%s holds a log but no %s; put that file back", dir, keysFile)
		}
		content, err = createKeys(path)
	}
	if err != nil {
		return keys{}, err
	}
	var stored storedKeys
	if err := json.Unmarshal(content, &stored); err != nil {
		return keys{}, fmt.Errorf("%s: %w", path, err)
	}
	if stored.Format != folderFormat {
		return keys{}, fmt.Errorf("%s is of format %d, and this release reads format %d; upgrade muster", dir, stored.Format, folderFormat)
	}
	parse := func(seed string) nkeys.KeyPair {
		key, bad := nkeys.FromSeed([]byte(seed))
		if bad != nil {
			err = fmt.Errorf("%s: %w", path, bad)
		}
		return key
	}
	loaded := keys{parse(stored.Operator), parse(stored.System), parse(stored.Control), parse(stored.Fleet)}
	return loaded, err
}

func createKeys(path string) ([]byte, error) {
	var err error
	seed := func(kind nkeys.PrefixByte) string {
		key, bad := nkeys.CreatePair(kind)
		if bad != nil {
			err = bad
			return ""
		}
		secret, _ := key.Seed()
		return string(secret)
	}
	content, _ := json.MarshalIndent(storedKeys{
		Format: folderFormat, Operator: seed(nkeys.PrefixByteOperator),
		System: seed(nkeys.PrefixByteAccount), Control: seed(nkeys.PrefixByteAccount), Fleet: seed(nkeys.PrefixByteAccount),
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	return content, folder.WriteFile(path, content)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
