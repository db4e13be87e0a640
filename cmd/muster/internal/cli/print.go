package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"
	"golang.org/x/term"

	"github.com/muster-fleet/muster/events"
)

// printer writes text in which nothing that a user typed can steer the terminal. It keeps the first write error.
type printer struct {
	io.Writer
	mu  sync.Mutex
	err error
}

func (p *printer) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := p.Writer.Write(b)
	if p.err == nil {
		p.err = err
	}
	return n, err
}

func (p *printer) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// printable escapes control characters, line ends and direction overrides.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

func (p *printer) line(format string, args ...any) {
	_, _ = io.WriteString(p, printable(fmt.Sprintf(format, args...))+"\n")
}

// text prints several lines.
func (p *printer) text(text string) {
	for line := range strings.Lines(text) {
		p.line("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
	}
}

func (p *printer) table(rows ...[]string) {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		_, _ = io.WriteString(w, strings.Join(cells, "\t")+"\n")
	}
	_ = w.Flush()
	var trimmed strings.Builder
	for line := range strings.Lines(out.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, _ = io.WriteString(p, trimmed.String())
}

func (p *printer) json(value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return p.encoded(encoded)
}

// encoded prints JSON with the same value, escaping what JSON leaves bare, such as C1 controls and direction overrides.
func (p *printer) encoded(document []byte) error {
	out := make([]byte, 0, len(document)+1)
	for _, r := range string(document) {
		// JSON has bare characters below the space only between its tokens.
		if r < ' ' || unicode.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := p.Write(append(out, '\n'))
	return err
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// yaml goes through JSON, for its field names and their order.
func (p *printer) yaml(value any) error {
	encoded, err := json.Marshal(value)
	var tree yaml.Node
	if err == nil {
		err = yaml.Unmarshal([]byte(printable(string(encoded))), &tree)
	}
	if err != nil {
		return err
	}
	var unstyle func(*yaml.Node)
	unstyle = func(n *yaml.Node) {
		n.Style = 0
		for _, child := range n.Content {
			unstyle(child)
		}
	}
	unstyle(&tree)
	encoder := yaml.NewEncoder(p)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(&tree), encoder.Close())
}

// format is the value of -o.
type format struct {
	value   string
	allowed []string
}

func formatFlag(cmd *cobra.Command, allowed ...string) *format {
	f := &format{value: allowed[0], allowed: allowed}
	cmd.PersistentFlags().VarP(f, "output", "o", "one of "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) String() string { return f.value }
func (*format) Type() string     { return "FORMAT" }

func (f *format) Set(value string) error {
	if f.value = strings.ToLower(value); !slices.Contains(f.allowed, f.value) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	return nil
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

func pairs[V any](m map[string]V) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, fmt.Sprintf("%s=%v", key, m[key]))
	}
	return strings.Join(parts, ",")
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func cores(millis int64) string { return strconv.FormatFloat(float64(millis)/1000, 'f', -1, 64) }

func size(bytes int64) string {
	return strings.NewReplacer(".0 ", "", " ", "", "iB", "i").Replace(humanize.IBytes(uint64(max(bytes, 0))))
}

func amounts(r events.Resources) string {
	return fmt.Sprintf("cpu %s, memory %s, disk %s", cores(r.CPUMillis), size(r.MemoryBytes), size(r.DiskBytes))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
