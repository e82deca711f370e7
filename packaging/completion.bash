# Bash completion for warpgrind. In zsh, run bashcompinit and source this file.
_warpgrind() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} options choices
    options=$("${COMP_WORDS[0]}" --list-options 2>/dev/null)
    # Bash makes a word of its own of the = in --name=value.
    [[ $word != = ]] || word=""
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
    choices=$(awk -F= -v name="$before" '$1 == name { gsub(/\|/, " ", $2); print $2 }' <<<"$options")
    [[ $word != -* ]] || choices=$(cut -d= -f1 <<<"$options")
    # shellcheck disable=SC2207
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _warpgrind warpgrind
