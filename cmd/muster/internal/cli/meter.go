package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// meter shows the progress of a long job on standard error: as a bar on a terminal, and otherwise as a line now and then.
type meter struct {
	out         *printer
	what        string
	done, total int64
	next        time.Time
	bar         *progressbar.ProgressBar
}

const (
	// quietFor keeps a short job from showing any progress.
	quietFor  = 500 * time.Millisecond
	lineEvery = 2 * time.Second
)

// meter starts one. total is -1 while it is unknown.
func (a *app) meter(what string, total int64) *meter {
	return &meter{out: a.stderr, what: what, total: total, next: time.Now().Add(quietFor)}
}

// Write counts bytes.
func (m *meter) Write(b []byte) (int, error) {
	m.set(m.done+int64(len(b)), m.total)
	return len(b), nil
}

func (m *meter) set(done, total int64) {
	if m.done, m.total = done, total; time.Now().Before(m.next) {
		return
	}
	if !isTerminal(os.Stderr) {
		if m.next = time.Now().Add(lineEvery); total > 0 {
			m.out.line("%s: %d%%", m.what, done*100/total)
		}
		return
	}
	if m.bar == nil {
		m.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(m.out), progressbar.OptionSetDescription(m.what),
			progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false))
	}
	m.next = time.Now().Add(100 * time.Millisecond)
	_ = m.bar.Set64(done)
}

func (m *meter) close() {
	if m.bar != nil {
		_ = m.bar.Finish()
	}
}
