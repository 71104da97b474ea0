package harness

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
func (t *Trial) profileNext(workload string) {
	if t.pprofPort != 0 {
		t.ProfileName = workload
	}
}

// startProfiles records the server's CPU and its waits for locks, for the run's duration in whole seconds.
func (t *Trial) startProfiles() (wait func() error) {
	name := t.ProfileName
	t.ProfileName = ""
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

func (t *Trial) fetchProfile(kind, file string) error {
	url := fmt.Sprintf("http://127.0.0.1:%d/debug/pprof/%s?seconds=%.0f", t.pprofPort, kind, math.Ceil(t.Duration.Seconds()))
	request, err := http.NewRequestWithContext(t.Ctx, http.MethodGet, url, nil)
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
