package node

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/rdb"
)

// redisFiles are the paths that a Redis would use in the data folder. ninegrid only ever reads them.
type redisFiles struct{ dump, appendFile, appendDir string }

func redisFilesOf(s *config.Settings) redisFiles {
	return redisFiles{
		dump:       filepath.Join(s.Dir, cmp.Or(s.FromRedis.DumpFile, "dump.rdb")),
		appendFile: filepath.Join(s.Dir, cmp.Or(s.FromRedis.AppendFile, "appendonly.aof")),
		appendDir:  filepath.Join(s.Dir, cmp.Or(s.FromRedis.AppendDir, "appendonlydir")),
	}
}

// present counts a path that cannot be examined, so that the trouble is met and not passed over.
func present(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// adoptRedisData is the store's Adopt. It loads what a Redis left in a folder that has no data of ninegrid's.
func (n *Node) adoptRedisData(fresh bool, progress func(read, total int64) error) (adopted bool, err error) {
	settings := n.Instance.Settings()
	files := redisFilesOf(settings)
	for _, path := range []string{files.appendDir, files.appendFile} {
		if fresh && present(path) {
			return false, fmt.Errorf("%s is Redis's append-only log, which ninegrid cannot read, and may be newer than any "+
				"dump.rdb. Start Redis on it, run SAVE, stop Redis, and move %[1]s out of the folder. "+
				"Or start ninegrid in another folder, and use `ninegrid import --from redis://...`", path)
		}
	}
	switch {
	case !present(files.dump):
		return false, nil
	case !fresh:
		n.logger.Info("not reading Redis's snapshot, since the folder has ninegrid's own data; "+
			"`ninegrid import --from` would add its keys", "file", files.dump)
		return false, nil
	case settings.ClusterEnabled:
		err = errors.New("a cluster's node starts empty")
	default:
		err = n.loadRedisDump(files.dump, progress)
	}
	if _, damaged := errors.AsType[*rdb.Error](err); damaged {
		return false, fmt.Errorf("%s: %w; nothing was loaded", files.dump, err)
	} else if err != nil {
		return false, fmt.Errorf("%s: %w; move the file out of the folder, start the server, "+
			"and copy what can be copied with `ninegrid import --from FILE`", files.dump, err)
	}
	return true, nil
}

func (n *Node) loadRedisDump(path string, progress func(read, total int64) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	const reportEvery = 1 << 20
	reader, tx, reported := rdb.NewReader(bufio.NewReader(file)), n.Keyspace.NewTx(), int64(0)
	var unfit error // waits for the checksum, since damage can look like it
	for {
		key, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && unfit == nil {
			unfit = storeRedisKey(tx, key)
		}
		if err == nil && reader.Offset() > reported+reportEvery {
			reported = reader.Offset()
			err = progress(reported, info.Size())
		}
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(reader.CheckEnd(), unfit); err != nil {
		return err
	}
	for _, name := range reader.Libraries {
		n.logger.Warn("leaving out a library: ninegrid has scripts, but no functions", "library", name)
	}
	n.logger.Info("loaded Redis's snapshot, which stays as it is and is not read again", "file", path)
	return nil
}

func storeRedisKey(tx *engine.Tx, key *rdb.Key) error {
	if key.Deadline != 0 && key.Deadline < tx.Keyspace().Now() {
		return nil
	}
	if databases := tx.Keyspace().Databases(); key.Database >= databases {
		return fmt.Errorf("it has keys in database %d, and the setting databases is %d", key.Database, databases)
	}
	if !key.Supported() {
		return fmt.Errorf("the key %.100q is of the type %q, which ninegrid lacks", key.Name, key.Type)
	}
	value, err := key.Build()
	if err != nil {
		return &rdb.Error{Offset: key.Offset, Reason: err.Error()}
	}
	tx.DB = key.Database
	tx.Want(key.Name, engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	taken, fx, err := tx.Write(key.Name)
	if err != nil {
		return err
	}
	if taken != nil {
		return &rdb.Error{Offset: key.Offset, Reason: "a key comes twice"}
	}
	fx.Replace(value)
	fx.SetDeadline(key.Deadline)
	tx.Commit()
	return nil
}
