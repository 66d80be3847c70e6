#pragma once

#include <array>
#include <string_view>

// The names that stay hidden or read-only unless a grant names them.
namespace opkit {

/// In the workspace: read-only, because programs outside the sandbox run or obey what they say.
inline constexpr auto protected_names = std::to_array<std::string_view>(
    {".git", "opkit.toml", ".mcp.json", ".agents", ".claude", ".codex", ".cursor", ".gemini",
     ".vscode/mcp.json", "opencode.json", "opencode.jsonc", ".opencode", ".github/hooks",
     ".vscode/tasks.json", ".envrc"});

/// In the home folder: hidden, also where a grant or a toolchain shows a folder above them.
/// Those of development tools are in tool_table.cpp.
inline constexpr auto home_credentials = std::to_array<std::string_view>({".ssh",
                                                                          ".gnupg",
                                                                          ".aws",
                                                                          ".azure",
                                                                          ".kube",
                                                                          ".docker",
                                                                          ".netrc",
                                                                          ".git-credentials",
                                                                          ".password-store",
                                                                          ".vault-token",
                                                                          ".pgpass",
                                                                          ".terraform.d",
                                                                          ".claude",
                                                                          ".claude.json",
                                                                          ".codex",
                                                                          ".gemini",
                                                                          ".env",
                                                                          ".bash_history",
                                                                          ".zsh_history",
                                                                          ".config/gcloud",
                                                                          ".config/gh",
                                                                          ".config/git/credentials",
                                                                          ".local/share/keyrings",
                                                                          ".local/state/opkit"});

/// Hidden from root, who would otherwise read them as their owner.
inline constexpr auto root_credentials = std::to_array<std::string_view>(
    {"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private",
     "/etc/ssh/ssh_host_rsa_key", "/etc/ssh/ssh_host_ecdsa_key", "/etc/ssh/ssh_host_ed25519_key",
     "/etc/apt/auth.conf", "/etc/krb5.keytab", "/etc/letsencrypt", "/etc/wireguard",
     "/etc/NetworkManager/system-connections"});

}  // namespace opkit
