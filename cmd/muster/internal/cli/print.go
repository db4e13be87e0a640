package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/term"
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
	const columnGap = 2
	w := tabwriter.NewWriter(&out, 0, 0, columnGap, ' ', 0)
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

// encoded prints a JSON document. It escapes the characters that JSON allows bare but that can steer a terminal,
// such as C1 controls and direction overrides. The value of the document stays the same.
func (p *printer) encoded(document []byte) error {
	// Most documents are plain ASCII, and a long one would take a while to go through by character.
	if bytes.ContainsFunc(document, func(r rune) bool { return r > '~' }) {
		document = escapeUnprintable(document)
	}
	_, err := p.Write(slices.Concat(document, []byte("\n")))
	return err
}

func escapeUnprintable(document []byte) []byte {
	out := make([]byte, 0, len(document))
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
	return out
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// yaml prints a value by way of JSON, so that both formats have the same field names in the same order.
func (p *printer) yaml(value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var tree yaml.Node
	if err := yaml.Unmarshal([]byte(printable(string(encoded))), &tree); err != nil {
		return err
	}
	clearStyle(&tree)
	encoder := yaml.NewEncoder(p)
	encoder.SetIndent(2)
	err = encoder.Encode(&tree)
	return errors.Join(err, encoder.Close())
}

// clearStyle drops the braces and quotes of JSON, so that the tree prints in YAML's block style.
func clearStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		clearStyle(child)
	}
}
