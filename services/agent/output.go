package agent

import (
	"io"
	"os"
)

// A job's output goes to outputFile. Past maxOutput, its end moves to olderOutputFile and it starts again.
const (
	outputFile      = "output.log"
	olderOutputFile = "output.log.1"
	maxOutput       = 5 << 20
)

func openOutput(j job) (*os.File, error) {
	return os.OpenFile(j.path(outputFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// trimOutput copies and truncates, because the work holds the file open and must not depend on the agent.
// What it writes between the two steps is lost.
func trimOutput(j job) {
	info, err := os.Stat(j.path(outputFile))
	if err != nil || info.Size() <= maxOutput {
		return
	}
	output, err := os.OpenFile(j.path(outputFile), os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = output.Close() }()
	// On a full disk the copy fails, and truncating matters all the more.
	if older, err := os.OpenFile(j.path(olderOutputFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		_, _ = io.Copy(older, io.NewSectionReader(output, max(info.Size()-2*maxOutput, 0), 3*maxOutput))
		_ = older.Close()
	}
	_ = output.Truncate(0)
}
