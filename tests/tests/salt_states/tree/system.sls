tills:
  group.present:
    - gid: 4321
cashier:
  user.present:
    - uid: 4321
    - gid: 4321
    - home: /media/cashier
    - createhome: False
    - shell: /bin/sh
    - fullname: Cashier
    - groups: [daemon]
    - require: [{group: tills}]
kernel.msgmax:
  sysctl.present:
    - value: 9000
    - config: /media/sysctl.conf
close the day:
  cron.present:
    - name: /bin/true
    - identifier: close
    - minute: 30
    - hour: 23

loose:
  pkg.installed:
    - sources: [{loose: 'salt://files/loose-1.deb'}]
/media/repo:
  file.recurse:
    - source: salt://files/repo
repository:
  pkgrepo.managed:
    - name: deb [trusted=yes] file:/media/repo ./
    - file: /etc/apt/sources.list.d/shop.list
fixed:
  pkg.installed:
    - version: '1'
older ones:
  pkg.installed:
    - pkgs: [removed, purged, {newest: '1'}]
    - onchanges: [repository]
newest: pkg.latest
removed: pkg.removed
purged: pkg.purged

{% for service in ['till', 'spare'] %}
/etc/init.d/{{ service }}:
  file.managed:
    - source: salt://files/service
    - template: jinja
    - context: {service: {{ service }}}
    - mode: 755
{% endfor %}
till:
  service.running:
    - enable: True
reload the till:
  service.running:
    - name: till
    - reload: True
    - watch: [{pkg: fixed}]
restart the till:
  service.running:
    - name: till
    - watch: [{pkg: loose}]
start the spare:
  service.running:
    - name: spare
    - onchanges: [{file: /etc/init.d/spare}]
enable the spare:
  service.enabled:
    - name: spare
    - onchanges: [{file: /etc/init.d/spare}]
stop the spare:
  service.dead:
    - name: spare
disable the spare:
  service.disabled:
    - name: spare
