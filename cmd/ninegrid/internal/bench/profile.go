package bench

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"sync"
)

// profileNext names the profiles of the next measurement, if the run takes any of this server.
func (t *turn) profileNext(workload string) {
	if t.pprofPort != 0 {
		t.profileName = workload
	}
}

// startProfiles records the server's CPU and its waits for locks, for the run's duration in whole seconds.
func (t *turn) startProfiles() (wait func() error) {
	name := t.profileName
	t.profileName = ""
	if name == "" {
		return func() error { return nil }
	}
	var fetches sync.WaitGroup
	var cpuErr, mutexErr error
	fetches.Go(func() { cpuErr = t.fetchProfile("profile", name+".cpu.pprof") })
	fetches.Go(func() { mutexErr = t.fetchProfile("mutex", name+".mutex.pprof") })
	return func() error {
		fetches.Wait()
		return errors.Join(cpuErr, mutexErr)
	}
}

func (t *turn) fetchProfile(kind, file string) error {
	url := fmt.Sprintf("http://127.0.0.1:%d/debug/pprof/%s?seconds=%.0f", t.pprofPort, kind, math.Ceil(t.Duration.Seconds()))
	request, err := http.NewRequestWithContext(t.ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %.200s", url, response.Status, profile)
	}
	return os.WriteFile(filepath.Join(t.ProfileDir, file), profile, 0o666)
}
