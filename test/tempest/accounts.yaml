# The stand-in for Keystone checks no password.
- {username: admin, project_name: admin, project_id: admin, password: unused, roles: [admin]}
- {username: first, project_name: admin, project_id: admin, password: unused, roles: [member]}
- {username: second, project_name: admin, project_id: admin, password: unused, roles: [member]}
