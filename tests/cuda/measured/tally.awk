# Counts the verdicts that judge.tsr prints, after reading the labels of known differences.
# It exits with 1 if something differs, and with 3 if a case did not end.

FILENAME != "-" { known[$0]; next }
$1 == "begun" { begun[$2]; count++ }
$1 == "ended" { ended[$2] }

NF == 4 {
    pair = $1; verdict = $2; label = $3
    judged[label]
    if (pair ~ /PyTorch/ && label in known) {
        if (verdict == "differs") verdict = "differs, as known"
        else { print "listed as known, but " pair " no longer differ: " label; status = 1 }
    }
    if (verdict == "differs") { print pair " differ: " label "\n    " $4; status = 1 }
    verdicts[pair ": " verdict]++
}

END {
    for (label in begun) {
        if (label in ended) continue
        if (label in known && !(label in judged)) verdicts["tsr: unsupported, as known"]++
        else { print "did not end: " label; status = 3 }
    }
    if (count != cases || cases == 0) { print "only " count + 0 " of " cases " cases began"; status = 3 }
    fflush()
    for (name in verdicts) printf "%6d  %s\n", verdicts[name], name | "sort -k 2"
    close("sort -k 2")
    exit status
}
