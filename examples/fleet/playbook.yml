# Rolls edge.bundle out to a tenth of the hosts at a time, and stops at the first that fails. Each host needs the
# parsegate package. One that Ansible can no longer reach rolls itself back.
#
#   ansible-playbook -i inventory playbook.yml -e device=eth0
- name: Deploy the proven parser
  hosts: all
  become: true
  serial: 10%
  max_fail_percentage: 0
  tasks:
    - name: Copy the bundle
      ansible.builtin.copy:
        src: edge.bundle
        dest: /etc/parsegate/
        mode: "0644"

    - name: Re-check it and attach it
      ansible.builtin.command:
        chdir: /etc/parsegate
        argv: [parsegate, deploy, edge.bundle, --dev, "{{ device }}", --confirm-within, 120s, --json]
      register: deployed
      changed_when: deployed.rc == 0 and (deployed.stdout | from_json).changed

    - name: Close the connection
      ansible.builtin.meta: reset_connection

    - name: Log in over a new one
      ansible.builtin.wait_for_connection:
        timeout: 60

    - name: Keep the parser
      ansible.builtin.command:
        argv: [parsegate, confirm, --dev, "{{ device }}", --json]
      register: confirmed
      changed_when: confirmed.rc == 0 and (confirmed.stdout | from_json).changed

    - name: Have it restored at boot
      ansible.builtin.systemd:
        name: "parsegate@{{ device | replace('-', '\\x2d') }}.service"
        enabled: true
