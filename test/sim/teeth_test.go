//go:build teeth

package sim

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// One binary holds all of the mutants, since a build takes longer than a search. This variable names the one that is in force.
const mutantVariable = "SIM_MUTANT"

var allMutants = slices.Concat(mutants, claimMutants)

// TestRemovingARuleFromTheSourceFailsTheSimulation builds the simulation against altered copies of the product's files.
func TestRemovingARuleFromTheSourceFailsTheSimulation(t *testing.T) {
	binary := buildWithMutants(t)
	for _, m := range allMutants {
		t.Run(m.removed, func(t *testing.T) {
			search := exec.CommandContext(t.Context(), binary, "-test.run", "^TestTheMutantBreaksItsInvariant$")
			search.Env = append(os.Environ(), mutantVariable+"="+m.removed)
			output, err := search.CombinedOutput()
			verdict, _, _ := strings.Cut(string(output), "\n")
			if err != nil || !strings.HasSuffix(verdict, "breaks: "+string(m.breaks)) {
				t.Fatalf("want %q broken, got:\n%s", m.breaks, output)
			}
			t.Log(verdict)
		})
	}
}

// TestTheMutantBreaksItsInvariant runs in the altered binary, and plays seeds until one breaks the mutant's invariant.
func TestTheMutantBreaksItsInvariant(t *testing.T) {
	const maxSeeds, seedsAtOnce = 12_000, 8
	index := slices.IndexFunc(allMutants, func(m mutant) bool { return m.removed == os.Getenv(mutantVariable) })
	if index < 0 {
		t.Skip("no mutant is in force")
	}
	m := allMutants[index]
	for first := m.seed; first < m.seed+maxSeeds; first += seedsAtOnce {
		broken := make([]bool, seedsAtOnce)
		onAllCores(seedsAtOnce, func(i int) {
			w := play(generate(first+uint64(i)), options{only: m.breaks})
			broken[i] = w.violation != nil && w.violation.invariant == m.breaks
		})
		if i := slices.Index(broken, true); i >= 0 {
			fmt.Printf("seed %d breaks: %s\n", first+uint64(i), m.breaks)
			return
		}
	}
	t.Fatalf("none of the %d seeds from %d on breaks the invariant", maxSeeds, m.seed)
}

// buildWithMutants returns the path of this package's test binary, built with every mutant. The checkout stays as it is.
func buildWithMutants(t *testing.T) string {
	dir := t.TempDir()
	written := 0
	write := func(content []byte) string {
		written++
		path := filepath.Join(dir, fmt.Sprint(written))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replacements := map[string]string{}
	for path, source := range alteredSources(t) {
		replacements[path] = write([]byte(source))
	}
	overlay := write(must(json.Marshal(map[string]any{"Replace": replacements})))

	binary := filepath.Join(dir, "sim.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", binary, "-overlay", overlay, "-tags", "teeth", "-vet=off", ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("a mutant's body no longer fits its function; bring it up to date:\n%s", output)
	}
	return binary
}

// alteredSources returns, by path, the files that hold a mutant, and a new file for each of their packages that declares activeMutant.
func alteredSources(t *testing.T) map[string]string {
	const declaration = "package %s\n\nimport \"os\"\n\nvar activeMutant = os.Getenv(%q)\n"
	sources := map[string]string{}
	branches := map[string][]branch{}
	for _, m := range allMutants {
		for _, c := range m.cuts() {
			dir := must(filepath.Abs(filepath.Join("../../internal", c.pkg)))
			f := findFunction(t, dir, c.function)
			sources[f.path] = f.source
			sources[filepath.Join(dir, "active_mutant.go")] = fmt.Sprintf(declaration, filepath.Base(dir), mutantVariable)
			branches[f.path] = append(branches[f.path], f.branchFor(m.removed, c.body))
		}
	}
	for path, inFile := range branches {
		// The last one goes in first, so that the offsets of the others stay right.
		slices.SortFunc(inFile, func(a, b branch) int { return b.offset - a.offset })
		for _, b := range inFile {
			sources[path] = sources[path][:b.offset] + b.code + sources[path][b.offset:]
		}
	}
	return sources
}

// function is a declaration in one of the product's files.
type function struct {
	*ast.FuncDecl
	path, source string
	file         *token.File
}

// findFunction returns the function or method of that name, from whichever file of the package has it.
func findFunction(t *testing.T, dir, name string) function {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.go"))) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source := string(must(os.ReadFile(path)))
		files := token.NewFileSet()
		parsed := must(parser.ParseFile(files, path, source, parser.SkipObjectResolution))
		for _, declaration := range parsed.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if ok && qualifiedName(f) == name {
				return function{FuncDecl: f, path: path, source: source, file: files.File(f.Pos())}
			}
		}
	}
	t.Fatalf("%s has no function %s; point the mutant at the one that now holds its rule", dir, name)
	return function{}
}

// qualifiedName returns a function's name, after the type of its receiver if it has one.
func qualifiedName(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return f.Name.Name
	}
	receiver := f.Recv.List[0].Type
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	return fmt.Sprintf("%v.%s", receiver, f.Name.Name)
}

func (f function) text(from, to token.Pos) string {
	return f.source[f.file.Offset(from):f.file.Offset(to)]
}

// branch is code to be inserted at an offset in a file.
type branch struct {
	offset int
	code   string
}

// branchFor returns an if statement for the top of the function, which runs the mutant's body instead while that mutant is in force.
func (f function) branchFor(removed, body string) branch {
	original := "func" + f.text(f.Type.Params.Pos(), f.Body.End())
	run := fmt.Sprintf("func() {\n%s\n}()\nreturn", body)
	if results := f.Type.Results; results != nil {
		run = fmt.Sprintf("return func() %s {\n%s\n}()", f.text(results.Pos(), results.End()), body)
	}
	code := fmt.Sprintf("\nif activeMutant == %q {\noriginal := %s\n_ = original\n%s\n}\n", removed, original, run)
	return branch{offset: f.file.Offset(f.Body.Lbrace) + 1, code: code}
}
